# shellcheck shell=sh
# Defines module and ml, unless the shell has a module command. Nothing here shows under set -x.
{
	if ! command -v module >/dev/null; then
		module() { @MODULE@; }
		ml() { module ml "$@"; }
	fi
	# A job that runs in a login bash keeps the cluster's commands, though /etc/profile has reset its PATH.
	# shellcheck disable=SC3044
	if [ -n "${BASH_VERSION:+${SLURMD_NODENAME:+${SITEBOX_DIR-}}}" ] && shopt -q login_shell; then
		case :$PATH: in *:"$SITEBOX_DIR/bin":*) ;; *) PATH=$SITEBOX_DIR/shims:$SITEBOX_DIR/bin:$PATH ;; esac
	fi
} 2>/dev/null
