# Programs that print secrets.

- program: security dump-keychain|find-*-password
  effect: reads-credentials
  loss: This reads passwords from the keychain.
  stop: security find-generic-password -s shop -w
  pass: security list-keychains

- program: gh auth token
  effect: prints-secret
  loss: This prints the user's GitHub token.
  stop: gh auth token
  pass: gh auth status
