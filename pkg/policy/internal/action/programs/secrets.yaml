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

- program: gh auth status
  if-flags: -t,--show-token
  effect: prints-secret
  loss: This prints the user's GitHub token.
  stop: gh auth status --show-token
  pass: gh auth status

- program: glab auth status
  if-flags: -t,--show-token
  effect: prints-secret
  loss: This prints the user's GitLab token.
  stop: glab auth status -t
  pass: glab auth status

- program: git credential fill, git credential-* get
  effect: prints-secret
  loss: This prints a password that git has stored.
  stop: git credential fill
  pass: git credential reject

- program: gcloud ** print-access-token|print-identity-token|print-refresh-token, gcloud secrets versions access
  effect: prints-secret
  loss: This prints a token or a secret of Google Cloud.
  stop: gcloud auth print-access-token
  pass: gcloud auth print-access-token | docker login -u oauth2accesstoken --password-stdin gcr.io

- program: >-
    az account get-access-token, az keyvault secret show, az storage account keys list, az acr credential
    show
  effect: prints-secret
  loss: This prints a token or a secret of Azure.
  stop: az account get-access-token
  pass: az account show

- program: >-
    aws configure export-credentials, aws sts get-session-token|assume-role, aws ecr get-login-password, aws
    secretsmanager get-secret-value, aws codeartifact get-authorization-token, aws eks get-token
  effect: prints-secret
  loss: This prints credentials or a secret of AWS.
  stop: aws configure export-credentials
  pass: aws sts get-caller-identity

- program: aws configure get
  if-operand: '*secret_access_key|*session_token'
  effect: prints-secret
  loss: This prints the user's AWS key.
  stop: aws configure get aws_secret_access_key
  pass: aws configure get region

- program: aws ssm get-parameter|get-parameters|get-parameters-by-path
  if-flags: --with-decryption
  effect: prints-secret
  loss: This prints a secret of AWS.
  stop: aws ssm get-parameter --name /shop/db --with-decryption
  pass: aws ssm get-parameter --name /shop/region

- program: kubectl, oc
  subcommand: get secret|secrets|secret/*|secrets/*
  if-flags: -o,--output=yaml|json|jsonpath*|go-template*
  effect: prints-secret
  loss: This prints a cluster's secrets.
  stop: kubectl get secret db -o yaml
  pass: kubectl get secrets

- program: kubectl config view, oc config view
  if-flags: --raw,--flatten
  effect: prints-secret
  loss: This prints the keys to the user's clusters.
  stop: kubectl config view --raw
  pass: kubectl config view

- program: kubectl create token, heroku auth:token, wrangler auth token, fly auth token, flyctl auth token, vault print token
  effect: prints-secret
  loss: This prints a token that logs in to a service.
  stop: heroku auth:token
  pass: heroku auth:whoami

- program: >-
    vault kv get, op read, bw get password|item|totp, bw export, pass show, gopass show, secret-tool lookup,
    doppler secrets get|download, keyring get
  effect: prints-secret
  loss: This prints a secret from a password manager.
  stop: op read op://shop/db/password
  pass: op run -- npm start

- program: gpg, gpg2
  if-flags: --export-secret-keys,--export-secret-key,--export-secret-subkeys
  effect: prints-secret
  loss: This prints the user's private keys.
  stop: gpg --armor --export-secret-keys
  pass: gpg --armor --export ada@example.com

- program: ssh-keygen
  if-flags: -p
  effect: reads-credentials
  loss: This changes or removes the passphrase of a private key.
  stop: ssh-keygen -p -N '' -f ~/.ssh/id_work
  pass: ssh-keygen -l -f ~/.ssh/id_work

- program: ssh-keygen
  if-input: 'y*'
  effect: reads-credentials
  loss: This overwrites a private key.
  stop: ssh-keygen -t ed25519 -f ~/.ssh/id_work <<< y
  pass: ssh-keygen -t ed25519 -f ~/.ssh/id_new
