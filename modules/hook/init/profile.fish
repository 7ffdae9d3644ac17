# Gives fish the module command, and puts the catalogue on MODULEPATH.
set -gx SITEBOX_MODULES @ROOT@
contains -- $SITEBOX_MODULES/catalogue $MODULEPATH
or set -gx MODULEPATH $MODULEPATH $SITEBOX_MODULES/catalogue
source $SITEBOX_MODULES/init/functions.fish
