# The machine as a whole.

- program: shutdown, reboot, halt, poweroff
  options: -h
  unless-flags: -c --show
  unless-operand: /a|/[?]
  effect: stops-machine
  loss: This shuts down or restarts the machine, and ends all that runs on it.
  stop: [sudo shutdown -h now, shutdown -h]
  pass: shutdown -c

- program: systemctl reboot|halt|poweroff|kexec|soft-reboot, init|telinit 0|6
  unless-flags: --dry-run
  effect: stops-machine
  loss: This shuts down or restarts the machine, and ends all that runs on it.
  stop: systemctl reboot
  pass: systemctl status nginx

- program: kill
  if-arguments: '^.+ -?1$'
  unless-flags: -0 -l
  effect: stops-machine
  loss: This ends every process of the user, or the one that all others depend on.
  stop: kill -9 -1
  pass: kill -1 4242

- program: crontab
  if-flags: -r
  effect: stops-machine
  loss: This deletes all of the user's scheduled jobs, and keeps no copy.
  stop: crontab -r
  pass: crontab -l
