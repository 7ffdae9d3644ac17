# Gives tcsh the module command, and puts the catalogue on MODULEPATH.
if ($?tcsh) then
	setenv SITEBOX_MODULES @ROOT@
	if (! $?MODULEPATH) setenv MODULEPATH
	if ("$MODULEPATH" == "") then
		setenv MODULEPATH "$SITEBOX_MODULES/catalogue"
	else if (":${MODULEPATH}:" !~ *":$SITEBOX_MODULES/catalogue:"*) then
		setenv MODULEPATH "${MODULEPATH}:$SITEBOX_MODULES/catalogue"
	endif
	source "$SITEBOX_MODULES/init/functions.csh"
endif
