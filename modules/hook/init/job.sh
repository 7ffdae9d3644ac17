# shellcheck shell=sh disable=SC1091,SC3041
# dash reads this because it was started as an interactive shell. It is one no longer when the script begins.
{
	set +i
	if [ "${SITEBOX_SAVED_ENV+set}" ]; then ENV=$SITEBOX_SAVED_ENV; else unset ENV; fi
	unset SITEBOX_SAVED_ENV
	. "$SITEBOX_MODULES/init/functions.sh"
} 2>/dev/null
