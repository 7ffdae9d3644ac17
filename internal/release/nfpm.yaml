# The packages hold no command but sitebox, so they install beside Slurm's. `sitebox init` and `join` make the links and the units.
name: sitebox
version: ${VERSION}
arch: ${ARCH}
section: admin
maintainer: sitebox
description: |
  A cluster of a few Linux machines that answers to Slurm's commands
  One program, with no roles, configuration file or database server.
contents:
  - {src: tree/bin/sitebox, dst: /usr/bin/sitebox}
  - {src: tree/share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: tree/share/doc/sitebox, dst: /usr/share/doc/sitebox, type: tree}
  - {src: tree/share/bash-completion/completions/sitebox, dst: /usr/share/bash-completion/completions/sitebox}
  - {src: /usr/share/bash-completion/completions/sitebox, dst: /etc/bash_completion.d/sitebox, type: symlink}
  - {src: tree/share/fish/vendor_completions.d/*, dst: /usr/share/fish/vendor_completions.d/}
  - {src: tree/share/zsh/site-functions/_sitebox, dst: /usr/share/zsh/site-functions/_sitebox, packager: rpm}
  - {src: tree/share/zsh/site-functions/_sitebox, dst: /usr/share/zsh/vendor-completions/_sitebox, packager: deb}
scripts:
  postinstall: installed.sh
  preremove: removing.sh
overrides:
  deb:
    depends: [libc6 (>= 2.28)]
  rpm:
    depends: [glibc >= 2.28]
