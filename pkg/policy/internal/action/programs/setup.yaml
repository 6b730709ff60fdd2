# Programs that print their own set-up for a shell to evaluate. Here it is `pass` that matches the row.

- program: pyenv, rbenv, nodenv, goenv, jenv, plenv, phpenv, luaenv, exenv, scalaenv, swiftenv
  subcommand: init|virtualenv-init
  effect: shell-setup
  stop: eval "$(pyenv exec cat setup.txt)"
  pass: [eval "$(pyenv init -)", eval "$(~/.rbenv/bin/rbenv init - bash)"]

- program: starship|zoxide|atuin|mcfly|oh-my-posh|frum init, navi widget
  effect: shell-setup
  stop: eval "$(zoxide init bash --cmd 'z; make')"
  pass: eval "$(starship init bash)"

- program: >-
    brew|devbox shellenv, devbox global shellenv, direnv hook|export, fnm env, mise|rtx activate|env|hook-env,
    vfox activate, opam env, opam config env, luarocks path, pixi shell-hook, poetry env activate,
    pdm venv activate, go env
  effect: shell-setup
  stop: eval "$(./brew shellenv)"
  pass: [eval "$(/opt/homebrew/bin/brew shellenv)", eval $(opam env), eval "$(fnm env --use-on-cd)"]

- program: conda, mamba, micromamba
  subcommand: shell|shell.* hook|activate|deactivate
  effect: shell-setup
  stop: eval "$(conda run cat setup.txt)"
  pass: [eval "$(conda shell.bash hook)", eval "$(micromamba shell hook -s bash)"]

- program: minikube docker-env|podman-env, docker-machine env, crc oc-env|podman-env
  effect: shell-setup
  stop: eval "$(minikube ssh cat setup.txt)"
  pass: eval $(minikube -p dev docker-env)

- program: ssh-agent
  options: -a= -t= -E= -P= -O= -s -c -k -d -D
  operands: command

- program: gpg-agent, dbus-launch, lesspipe, lesspipe.sh, path_helper, ssh-agent
  if-count: 0
  effect: shell-setup
  stop: eval "$(ssh-agent cat setup.txt)"
  pass: [eval "$(ssh-agent -s)", eval `ssh-agent -t 1h`]

- program: dircolors, gdircolors
  unless-flags: -p,--print-database
  effect: shell-setup
  stop: eval "$(dircolors -p)"
  pass: eval "$(dircolors -b ~/.dircolors)"

- program: keychain, thefuck, fzf
  if-flags: --eval,--alias,--bash,--zsh
  effect: shell-setup
  stop: eval "$(fzf)"
  pass: [eval "$(fzf --bash)", eval "$(keychain --eval --quiet)"]

- program: perl
  if-arguments: '^(-I\S+ )?-Mlocal::lib(=\S+)?$'
  effect: shell-setup
  stop: eval "$(perl -Mlocal::lib setup.pl)"
  pass: eval "$(perl -Mlocal::lib)"

- program: >-
    kubectl, oc, helm, kind, k3d, minikube, flux, argocd, eksctl, docker, podman, gh, glab, npm, pnpm, deno, pip,
    poetry, uv, rustup, mise, fnm, pixi, op, guardian
  subcommand: completion|completions|generate-shell-completion
  effect: shell-setup
  stop: eval "$(kubectl get configmap setup -o yaml)"
  pass: [source <(kubectl completion bash), eval "$(gh completion -s bash)"]

- program: register-python-argcomplete
  effect: shell-setup
  stop: eval "$(register-python-argcomplete "$NAME")"
  pass: eval "$(register-python-argcomplete pipx)"
