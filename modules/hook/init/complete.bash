# shellcheck shell=bash
_sitebox_complete_module() {
	local word
	COMPREPLY=()
	while IFS= read -r word; do
		COMPREPLY+=("$(printf %q "$word")")
	done <<<"$("$SITEBOX_MODULES/modulecmd" complete "${COMP_LINE:0:COMP_POINT}")"
	[[ ${COMPREPLY[0]} != "''" ]] || COMPREPLY=()
}
complete -o default -F _sitebox_complete_module module ml
