# Shells and other interpreters.

- program: python, pypy, py, node, nodejs, tsx, ts-node, ruby, php, perl, sh, bash, zsh, yarn, pnpm, bun
  traits: launches
