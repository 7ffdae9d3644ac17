# shellcheck shell=sh
# Defines module and ml, unless the shell has a module command. Nothing here shows under set -x.
{
	if ! command -v module >/dev/null; then
		module() { @MODULE@; }
		ml() { module ml "$@"; }
	fi
} 2>/dev/null
