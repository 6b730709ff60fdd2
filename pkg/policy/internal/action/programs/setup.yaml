# Programs that print their own set-up for a shell to evaluate.

- program: pyenv|rbenv init
  effect: shell-setup
  stop: eval "$(pyenv exec cat setup.txt)"
  pass: eval "$(pyenv init -)"
