# The cluster tests run as root on Debian: tools/two-hosts makes its hosts from namespaces.
.PHONY: wheel setup-cluster test-cluster

wheel: setup
	rm -f dist/raytai-*.whl
	$(BIN)/python -m hatchling build --target wheel

setup-cluster: wheel
	test -x /usr/sbin/sshd && command -v ssh && command -v rsync && command -v ip || { \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes \
		-o DPkg::Lock::Timeout=120 \
		--no-install-recommends iproute2 openssh-client openssh-server rsync; }

test-cluster: setup-cluster
	tools/two-hosts $(BIN)/pytest -m cluster tests/cluster $(PYTEST_ARGS)
