# compctl works whether or not the user runs compinit.
_sitebox_complete_module() {
	local line point
	read -l line
	read -ln point
	reply=(${(f)"$("$SITEBOX_MODULES/modulecmd" complete "${line[1,point-1]}")"})
}
compctl -K _sitebox_complete_module + -f module ml
