# Publishing packages, images and releases.

- program: npm, pnpm, bun, yarn, lerna, changeset, deno, jsr, vsce, ovsx, cargo, poetry, uv, flit, hatch, pdm
  subcommand: [publish, npm publish, workspace * publish, workspace * npm publish]
  unless-flags: --dry-run
  effect: publishes
  loss: This publishes a version of a package, which cannot be taken back.
  stop: [npm publish, yarn workspace web npm publish, npm publish --dry-run=false]
  pass: [npm publish --dry-run, npm run build]

- program: npm|pnpm|yarn|vsce unpublish, cargo|gem yank
  unless-flags: --dry-run --undo
  effect: publishes
  loss: This withdraws a published package from those who depend on it.
  stop: npm unpublish shop@1.0.0
  pass: cargo yank --undo shop@1.0.0

- program: dart|flutter pub publish, twine upload, gem|helm|nuget push, dotnet nuget push
  unless-flags: --dry-run
  effect: publishes
  loss: This publishes a version of a package, which cannot be taken back.
  stop: twine upload dist/*
  pass: twine check dist/*

- program: mvn|mvnw ** deploy, gradle|gradlew ** publish
  unless-flags: --dry-run
  effect: publishes
  loss: This publishes the build's artifacts, which cannot be taken back.
  stop: ./mvnw clean deploy
  pass: ./gradlew publishToMavenLocal

- program: docker, podman
  subcommand: [push, image|compose|manifest push]
  unless-flags: --dry-run
  effect: publishes
  loss: This publishes an image, and replaces any that has its tag.
  stop: docker push acme/shop:latest
  pass: docker pull acme/shop:latest

- program: docker
  if-flags: --push
  unless-flags: --dry-run
  effect: publishes
  loss: This publishes an image, and replaces any that has its tag.
  stop: docker buildx build --push -t acme/shop .
  pass: docker buildx build --load -t acme/shop .

- program: gh|glab release create|upload|delete, goreleaser release
  unless-flags: --dry-run --snapshot
  effect: publishes
  loss: This publishes or changes a release, which others may fetch at once.
  stop: gh release create v1.0.0
  pass: goreleaser release --snapshot
