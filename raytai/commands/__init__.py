"""The subcommands of `raytai`. Each imports heavy libraries only when it runs."""
