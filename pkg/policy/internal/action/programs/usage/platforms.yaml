# Programs that run a command in an application's own environment.

- program: cross-env, env-cmd
  options: -f,--file=
  operands: command
  traits: assigns

- program: yarn workspace
  operands: text command

- program: railway run, netlify|ntl dev:exec
  options: -s,--service= -e,--environment= --context=
  operands: command

- program: heroku run|run:detached
  options: -a,--app= -r,--remote= -s,--size= -e,--env= --type=
  operands: line
  traits: [elsewhere, connects]

- program: fly|flyctl ssh console, fly|flyctl console
  options: -a,--app= -C,--command=shell -s,--select -u,--user=
  traits: [elsewhere, connects]

- program: ddev exec, kamal app exec
  options: -s,--service= -d,--dir=
  operands: line
  traits: elsewhere

- program: ddev, lando
  traits: launches
