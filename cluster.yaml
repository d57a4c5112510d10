# Ray on machines that you can reach with ssh. Fill in the three values in capitals, then:
#
#   make wheel
#   ray up cluster.yaml
#   ray submit cluster.yaml searchers/tune_panel.py -- --horizon 24
#   ray down cluster.yaml
#
# Every machine needs rsync and Python 3.14, as `python3`, with venv. See docs/cluster.md.
cluster_name: raytai

provider:
  type: local
  head_ip: HEAD_IP
  worker_ips: [WORKER_IP]

auth:
  ssh_user: SSH_USER
  ssh_private_key: ~/.ssh/id_ed25519  # Ray copies it to the head, which sets up the workers.

# `ray up` makes a token in ~/.ray/auth_token and copies it to the nodes.
auth_mode: token

# Node path: local path, from the folder where `ray up` runs. Add your data here.
file_mounts:
  ~/.raytai/dist: dist
  ~/.raytai/constraints.txt: constraints.txt

setup_commands:
  - test -x ~/.raytai/venv/bin/python || python3 -m venv ~/.raytai/venv
  # `ray submit` runs a bare `python`, in a shell that has read ~/.bashrc.
  - grep -qs raytai/venv ~/.bashrc || echo 'export PATH=~/.raytai/venv/bin:$PATH' >> ~/.bashrc
  # Old wheels stay on a node, and a rebuilt one may keep its version, so the newest is forced in.
  - >-
    wheel=$(ls -t ~/.raytai/dist/raytai-*.whl | head -1) &&
    ~/.raytai/venv/bin/python -m pip install --quiet --no-deps --force-reinstall "$wheel" &&
    ~/.raytai/venv/bin/python -m pip install --quiet --constraint ~/.raytai/constraints.txt "$wheel"

# With the local provider, only the first version of the autoscaler starts the workers.
head_start_ray_commands:
  - ray stop
  - >-
    RAY_enable_autoscaler_v2=0 RAY_USAGE_STATS_REPORT_URL=off
    ray start --head --port=6379 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
