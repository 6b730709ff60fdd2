# Clouds, clusters and hosted repositories.

- program: terraform, tofu, terragrunt, pulumi, cdk
  subcommand: '** destroy'
  effect: destroys-infrastructure
  loss: This destroys every resource that the configuration manages.
  stop: terraform -chdir=prod destroy
  pass: terraform plan -destroy

- program: terraform, tofu, terragrunt
  subcommand: '** apply'
  if-flags: -destroy
  effect: destroys-infrastructure
  loss: This destroys every resource that the configuration manages.
  stop: terraform apply -destroy
  pass: terraform apply

- program: kubectl, oc, helm, aws, gcloud, gsutil, az
  subcommand: '** delete|uninstall|rb|rm|delete-*|terminate-*'
  unless-flags: --dry-run,--dryrun
  effect: destroys-infrastructure
  loss: This deletes resources in a cloud or a cluster.
  stop: [kubectl -n shop delete deployment web, kubectl delete ns shop --dry-run=none]
  pass: kubectl delete deployment web --dry-run=client

- program: gh repo delete
  effect: destroys-infrastructure
  loss: This deletes a hosted repository, with its issues and pull requests.
  stop: gh repo delete acme/shop --yes
  pass: gh repo view acme/shop
