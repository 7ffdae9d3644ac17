# shellcheck shell=sh disable=SC1091,SC2016,SC3044,SC3045
# Gives sh, bash or zsh the module command, and puts the catalogue on MODULEPATH.
_sitebox_new=@ROOT@
_sitebox_path=:${MODULEPATH-}:
_sitebox_old=:${SITEBOX_MODULES:-$_sitebox_new}/catalogue:
case $_sitebox_path in
*":$_sitebox_new/catalogue:"*) ;;
*"$_sitebox_old"*) _sitebox_path=${_sitebox_path%%"$_sitebox_old"*}:$_sitebox_new/catalogue:${_sitebox_path#*"$_sitebox_old"} ;;
::) _sitebox_path=:$_sitebox_new/catalogue: ;;
*) _sitebox_path=$_sitebox_path$_sitebox_new/catalogue: ;;
esac
_sitebox_path=${_sitebox_path#:}
export MODULEPATH="${_sitebox_path%:}" SITEBOX_MODULES="$_sitebox_new"
unset _sitebox_new _sitebox_old _sitebox_path

. "$SITEBOX_MODULES/init/functions.sh"
case $(typeset -f module 2>/dev/null || echo SITEBOX_MODULES) in
*SITEBOX_MODULES*)
	[ -n "${BASH_ENV-}" ] || export BASH_ENV='${SITEBOX_MODULES-}/init/functions.sh'
	[ -z "${BASH_VERSION-}" ] || export -f module ml
	case ${BASH_VERSION:+bash}${ZSH_VERSION:+zsh}:$- in
	bash:*i*) . "$SITEBOX_MODULES/init/complete.bash" ;;
	zsh:*i*) . "$SITEBOX_MODULES/init/complete.zsh" ;;
	esac
	;;
esac
