#!/bin/sh
# Takes away what would call the binary once it is gone, and keeps the node's state. An upgrade is no removal.
unset SITEBOX_DIR
case $1 in
  remove | 0) /usr/bin/sitebox uninstall --keep-node || true ;; # dpkg's word, and rpm's
esac
