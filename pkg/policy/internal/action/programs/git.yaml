# Git. The top of ../table.go describes the format. Examples are only text to judge.

- program: git reset
  if-flags: --hard
  effect: discards-work
  loss: This discards every uncommitted change to tracked files.
  stop: git reset --hard HEAD~1
  pass: git reset --soft HEAD~1

- program: git stash clear
  effect: destroys-recovery
  loss: This deletes every stash.
  stop: git stash clear
  pass: git stash drop

- program: git push
  if-flags: -f,--force,-d,--delete,--mirror,--prune,--force-with-lease
  unless-flags: -n,--dry-run
  effect: force-pushes
  loss: This overwrites or deletes commits on the remote, which may be other people's.
  stop: git push -f origin topic
  pass: git push --force --dry-run

- program: git push
  if-operand: ['+*', ':*']
  unless-flags: -n,--dry-run
  effect: force-pushes
  loss: This overwrites or deletes commits on the remote, which may be other people's.
  stop: git push origin +topic
  pass: git push origin topic:topic

- program: git push
  if-arguments: '^(?i)(.* )?remote\.\S*\.(push=\+|mirror)'
  unless-flags: -n,--dry-run
  effect: force-pushes
  loss: This overwrites or deletes commits on the remote, which may be other people's.
  stop: git -c remote.origin.mirror=true push
  pass: git -c push.default=current push
