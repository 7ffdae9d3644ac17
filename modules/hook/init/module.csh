eval "`"\$SITEBOX_MODULES:q"/modulecmd "\$argv:q" || echo set status = 1`"
