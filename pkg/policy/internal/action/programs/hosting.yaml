# Hosted repositories.

- program: gh|glab repo delete, glab project delete, hub delete, tea repo|repos delete|rm
  effect: destroys-infrastructure
  loss: This deletes a hosted repository, with its issues and pull requests.
  stop: gh repo delete acme/shop --yes
  pass: gh repo view acme/shop

- program: gh|glab issue|secret|variable|project|gist|codespace|cs|ssh-key|gpg-key delete|remove, gh repo deploy-key delete
  effect: destroys-infrastructure
  loss: This deletes something from a hosted repository or account for good.
  stop: gh issue delete 7 --yes
  pass: [gh issue close 7, gh cache delete --all]

- program: gh repo edit
  if-flags: --visibility
  effect: publishes
  loss: This changes who can see the repository. Either way, some of the effects cannot be undone.
  stop: gh repo edit --visibility public --accept-visibility-change-consequences
  pass: gh repo edit --description 'A shop'

- program: gh repo sync
  if-flags: --force
  effect: force-pushes
  loss: This overwrites a branch with the other repository's, and loses its own commits.
  stop: gh repo sync acme/shop --force
  pass: gh repo sync acme/shop

# Taking back a comment, a label or a request for review is ordinary work.
- program: gh|glab api
  if-flags: -X,--method=delete
  unless-operand: '^.*/(comments|reactions|labels|assignees|requested_reviewers|reviews|caches|notes|subscription)\b'
  effect: destroys-infrastructure
  loss: This deletes something from a hosted repository or account for good.
  stop: [gh api -X DELETE repos/acme/shop, gh api repos/acme/shop/branches/main/protection --method=DELETE]
  pass: [gh api repos/acme/shop, gh api -X DELETE repos/acme/shop/issues/comments/12]

- program: curl
  if-flags: -X,--request=delete
  if-arguments: '^(.* )?https://(api\.(github\.com|bitbucket\.org|heroku\.com|vercel\.com|cloudflare\.com|digitalocean\.com|supabase\.com|netlify\.com)|gitlab\.com/api|management\.azure\.com|[\w.-]+\.googleapis\.com)/'
  unless-arguments: '^.*/(comments|reactions|labels|assignees|requested_reviewers|reviews|caches|notes)\b'
  effect: destroys-infrastructure
  loss: This deletes something from a hosted service for good.
  stop: curl -X DELETE https://api.github.com/repos/acme/shop
  pass: curl https://api.github.com/repos/acme/shop

- program: gh api graphql, curl
  if-arguments: '^(?s).*\bmutation\b.*\b((volume|project|service|environment|database)Delete|delete(Issue|Project\w*|Repository|Ref))\s*\('
  effect: destroys-infrastructure
  loss: This deletes something from a hosted service for good.
  stop: "gh api graphql -f query='mutation { deleteIssue(input: {issueId: \"I_1\"}) { clientMutationId } }'"
  pass: gh api graphql -f query='{ viewer { login } }'
