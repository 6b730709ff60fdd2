# Clouds and clusters.

- program: terraform, tofu, terragrunt, pulumi, cdk, cdktf, terraspace, copilot
  subcommand: '** destroy|destroy-all|down'
  unless-flags: --preview-only
  unless-arguments: '^(.* )?(plan|workspace|output|stack select) .*'
  effect: destroys-infrastructure
  loss: This destroys every resource that the configuration manages.
  stop: [terraform -chdir=prod destroy, terragrunt run-all destroy, pulumi down -y]
  pass: [terraform plan -destroy, pulumi destroy --preview-only]

- program: terraform, tofu, terragrunt
  subcommand: '** apply'
  if-flags: -destroy
  effect: destroys-infrastructure
  loss: This destroys every resource that the configuration manages.
  stop: terraform apply -destroy
  pass: terraform apply

- program: terraform|tofu|terragrunt state rm|push, terraform|tofu workspace delete, pulumi stack rm, pulumi state delete
  unless-flags: -dry-run
  effect: destroys-infrastructure
  loss: This deletes or overwrites the record of which resources exist.
  stop: [terraform state rm module.db, pulumi stack rm prod --force]
  pass: [terraform state list, terraform state rm -dry-run module.db]

- program: kubectl|oc delete, k3s|microk8s|minikube kubectl delete
  unless-flags: --dry-run
  unless-arguments: '^(.* )?delete( (-n|--namespace)[ =]\S+)? (po|pods?|jobs?)[ /][a-z0-9][a-z0-9.-]*( (-n|--namespace)[ =]\S+)?$'
  effect: destroys-infrastructure
  loss: This deletes resources from a cluster, and with some their data.
  stop: [kubectl -n shop delete deployment web, kubectl delete ns shop --dry-run=none, kubectl delete pods --all]
  pass: [kubectl delete deployment web --dry-run=client, kubectl delete pod web-7d9f -n shop, kubectl auth can-i delete pods]

- program: kubectl|oc apply|replace
  if-flags: --prune,--force
  unless-flags: --dry-run
  effect: destroys-infrastructure
  loss: This deletes resources from a cluster, and with some their data.
  stop: kubectl apply -f k8s/ --prune --all
  pass: kubectl apply -f k8s/

- program: >-
    helm uninstall|un|delete|del, helmfile destroy|delete, oc delete-project, argocd app|appset|proj delete,
    flux uninstall|delete, eksctl delete, istioctl uninstall, nomad system gc, nomad volume delete,
    serverless|sls|sst remove, sam delete, amplify delete, azd down, eb terminate, copilot app|env|svc delete
  unless-flags: --dry-run
  effect: destroys-infrastructure
  loss: This deletes a deployed application or cluster, with its resources.
  stop: [helm uninstall shop -n prod, eksctl delete cluster --name prod, npx serverless remove --stage prod]
  pass: [helm uninstall shop --dry-run, helm repo remove old, helm plugin uninstall diff]

- program: kops delete
  if-flags: -y,--yes
  effect: destroys-infrastructure
  loss: This deletes a cluster, or a part of it.
  stop: kops delete cluster prod.example.com --yes
  pass: kops delete cluster prod.example.com

- program: aws
  subcommand: '* delete|delete-*|terminate-*|batch-delete-*|purge-*|deregister-image|schedule-key-deletion|close-account'
  unless-flags: --dry-run --generate-cli-skeleton
  unless-operand: help
  effect: destroys-infrastructure
  loss: This deletes resources in an AWS account.
  stop: [aws ec2 terminate-instances --instance-ids i-0abc, aws --profile prod rds delete-db-instance --db-instance-identifier shop]
  pass: [aws ec2 terminate-instances --dry-run --instance-ids i-0abc, aws rds describe-db-instances]

- program: gcloud, az, doctl, hcloud, scw, linode-cli, vultr-cli, oci, openstack, civo, exo, yc, ibmcloud, databricks
  subcommand: '** delete|delete-batch|destroy|purge|terminate|bulk-delete'
  unless-flags: --dry-run,--dryrun
  unless-arguments: '^(config|extension|components|auth|context|find|logging read) .*'
  effect: destroys-infrastructure
  loss: This deletes resources in a cloud account.
  stop: [gcloud sql instances delete shop --quiet, az group delete -n prod --yes, doctl compute droplet delete web]
  pass: [gcloud sql instances list, gcloud config configurations delete old]

# Object storage.

- program: >-
    aws s3 rm|rb, gsutil rm|rb, gcloud storage rm, az storage ** remove, azcopy remove|rm, s3cmd del|rm|rb, s5cmd rm|rb,
    mc|mcli rm|rb, b2 rm, bq rm|truncate, rclone delete|deletefile|purge|cleanup, supabase storage rm
  unless-flags: --dryrun,--dry-run,-n
  effect: destroys-data
  loss: This deletes data from remote storage.
  stop: [aws s3 rm s3://media --recursive, gsutil -m rm -r gs://media, rclone purge backup:photos, bq rm -r -f shop]
  pass: [aws s3 rm s3://media --recursive --dryrun, aws s3 ls s3://media, rclone delete backup:photos -n]

- program: aws s3 sync, s3cmd sync, s5cmd sync, mc|mcli mirror, gcloud storage rsync, gsutil rsync, azcopy sync, b2 sync
  if-flags: --delete,--delete-removed,--remove,--delete-unmatched-destination-objects,--delete-destination,-d
  unless-flags: --dryrun,--dry-run,-n
  effect: destroys-data
  loss: This deletes everything at the destination that the source lacks.
  stop: [aws s3 sync empty/ s3://media --delete, gsutil rsync -d -r empty gs://media]
  pass: [aws s3 sync dist/ s3://media, aws s3 sync dist/ s3://media --delete --dryrun]

- program: rclone sync
  unless-flags: -n,--dry-run --backup-dir
  effect: destroys-data
  loss: This deletes everything at the destination that the source lacks.
  stop: rclone sync empty backup:photos
  pass: [rclone sync photos backup:photos --dry-run, rclone copy photos backup:photos]

# Platforms for applications and databases.

- program: >-
    heroku destroy|apps:destroy|apps:delete|addons:destroy|addons:remove|pg:reset|pg:backups:delete|pg:backups:restore|pg:copy,
    fly|flyctl destroy, fly|flyctl apps|volumes|volume|vol|machine|machines|mpg|redis|storage destroy|delete|rm|remove,
    vercel|vc remove|rm, vercel|vc project|projects|domains|domain rm|remove, netlify|ntl sites:delete,
    railway delete|down, railway volume|environment|project delete|rm|remove, wrangler delete, wrangler d1|queues|vectorize delete,
    wrangler r2 bucket delete, wrangler kv namespace|bulk delete, wrangler kv:namespace delete, wrangler pages project delete,
    wrangler d1 time-travel restore, firebase firestore:delete|firestore:databases:delete|database:remove|functions:delete,
    firebase hosting:disable|hosting:sites:delete, supabase projects|branches delete, neon|neonctl * delete,
    neon|neonctl branches reset, pscale database|branch|backup delete, turso db|group destroy, dokku *:destroy,
    atlas clusters|projects|deployments delete, kamal remove, kamal accessory remove, cf delete|delete-*
  unless-flags: --dry-run
  effect: destroys-infrastructure
  loss: This deletes a hosted application, database or store, with its data.
  stop:
    - heroku pg:reset DATABASE_URL --confirm shop
    - fly volumes destroy vol_123
    - npx vercel rm shop --yes
    - npx wrangler d1 delete shop
    - firebase firestore:delete --all-collections
  pass: [heroku pg:info, fly status, npx vercel env ls, npx wrangler d1 list]

- program: vault|bao kv destroy, vault|bao kv metadata delete, vault|bao secrets disable, op vault delete
  effect: destroys-data
  loss: This deletes secrets for good.
  stop: vault secrets disable kv/
  pass: vault secrets list
