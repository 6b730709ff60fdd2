# Package managers, build tools and the clients of hosted services. Their global options are listed
# so that the first operand is the subcommand.

- program: npm, yarn
  options: &npm >-
    --registry=url --prefix,-C,--dir,--cwd=dir -w,--workspace= -F,--filter= --userconfig=key --cache= --tag=
    --access= --otp= --loglevel= --scope= --omit= --include=

- program: pnpm
  options:
    - *npm
    - -w,--workspace-root

- program: bun
  options:
    - *npm
    - -e,--eval,-p,--print=code

- program: >-
    npm install|i|add|ci|update|publish|unpublish, pnpm install|i|add|update|publish,
    yarn install|add|publish|npm, bun install|i|add|publish
  operands: repo...
  traits: connects
  run: drop-aliases

- program: npx, pnpx, bunx, npm exec, npm x, bun x, pnpm dlx, yarn dlx, corepack
  options:
    - *npm
    - -p,--package= -c,--call=shell
  operands: command
  traits: versioned

- program: pnpm exec, yarn exec
  options: -c,--shell-mode
  operands: command
  run: pnpm-exec

- program: pip, pipx
  options: &pip >-
    -i,--index-url,--extra-index-url,--index,--default-index,--proxy=url -f,--find-links=guess
    -r,--requirement,--requirements,--constraint=guess -e,--editable=guess -t,--target,--prefix,--root=write
    --python,--cache-dir,--timeout,--retries,--trusted-host,--only-binary,--no-binary,--log=

- program: uv
  options:
    - *pip
    - --directory=dir --project,--config-file=read --color= --publish-url=url --token=

- program: pip install|download, pipx install, uv add|sync|publish, uv pip|tool install
  traits: connects

- program: uvx, uv run, uv tool run, pipx run
  options:
    - *pip
    - >-
      --with,--with-editable,--from,--spec,--extra,--group,--package,-p= --with-requirements=read --env-file=key
  operands: command
  traits: versioned

- program: poetry, pdm, hatch, pipenv, rye, pixi
  options: -C,--directory=dir -P,--project= -r,--repository= -u,--username= -p,--password=

- program: >-
    poetry run, pdm run, hatch run, pipenv run, rye run, pixi run, bundle exec, rbenv exec, pyenv exec, asdf
    exec, volta run, go tool
  operands: command

- program: conda run, mamba run, micromamba run
  options: -n,--name= -p,--prefix= --cwd=dir
  operands: command

- program: twine
  options: -r,--repository= --repository-url=url -u,--username= -p,--password= --config-file=key
  traits: connects

- program: mise
  options: -C,--cd=dir -E,--env= -j,--jobs=

- program: mise exec, mise x
  options: -c,--command=shell
  operands: text...
  traits: dash-command

- program: nix develop, nix shell
  options: -c,--command=command

- program: cargo
  options: >-
    -C=dir -Z= --config= --color= --manifest-path=read -p,--package= --registry= --token= --index,--git=url
    --version?
  traits: plus-options

- program: cargo install
  options: --version,--vers= --root=write --path=read
  traits: connects

- program: cargo add, cargo publish
  traits: connects

- program: rustup run
  operands: text command

- program: gem
  options: -v,--version= -s,--source,--host=url -k,--key=

- program: go
  options: >-
    -C=dir -o,-coverprofile,-cpuprofile,-memprofile=write -exec,-toolexec=shell
    -run,-skip,-bench,-fuzz,-tags,-ldflags,-gcflags,-timeout,-count,-p,-f,-mod=
  traits: one-dash

- program: gofmt, goimports, gofumpt
  options: -w:inplace -r= -local=
  operands: read...
  traits: [one-dash, recurses]

- program: make, gmake
  options: -C,--directory=dir -f,--file,--makefile=read -E,--eval=code -I= -o= -W=
  run: make

- program: java, javac, ffmpeg, xcodebuild
  traits: one-dash

- program: cc, gcc, g++, clang, clang++, rustc
  options: -o=write
  traits: one-dash

- program: docker, podman, nerdctl
  options: -H,--host=url -c,--context= --config=read -l,--log-level=
  traits: own-options
  scheme: tcp

- program: docker *, podman *, nerdctl *
  operands: guess...

- program: docker compose, podman compose, docker-compose
  options: -f,--file=read -p,--project-name= --profile= --env-file=key --project-directory=read
  traits: own-options

- program: docker compose *, podman compose *, docker-compose *
  operands: guess...

- program: >-
    docker exec, docker container exec, docker compose exec, docker-compose exec, podman exec, nerdctl exec
  options: -e,--env= --env-file=key -u,--user= -w,--workdir= --detach-keys= --index=
  operands: text command
  traits: elsewhere

- program: >-
    docker run, docker create, docker container run, docker compose run, docker-compose run, podman run, nerdctl
    run
  options: >-
    -e,--env= --env-file=key -u,--user= -w,--workdir= --detach-keys= --index= -v,--volume,--mount=volume
    --entrypoint= --name= -p,--publish= -l,--label= -m,--memory= -h,--hostname= -a,--attach= -c,--cpu-shares=
    --network,--net,--platform,--restart,--pull,--cpus,--gpus,--device=
    --cap-add,--cap-drop,--security-opt,--add-host,--dns,--link,--tmpfs,--shm-size,--ulimit,--pid,--ipc,--userns=
    --log-driver,--log-opt,--volumes-from,--expose,--group-add,--runtime,--health-cmd,--health-interval,--stop-signal=
  operands: text command
  traits: elsewhere
  run: container

- program: docker build, docker buildx build, podman build
  options: -t,--tag= -f,--file=read -o,--output=guess --build-arg= --target= --platform=

- program: docker push, docker pull, docker login, podman push, podman pull, podman login
  options: -u,--username= -p,--password= --platform=
  operands: text...
  traits: connects

- program: kubectl, oc, helm
  options: >-
    -n,--namespace= --context,--kube-context,--cluster,--user,--as,--token,--request-timeout= --kubeconfig,--client-key,--client-certificate=key
    -s,--server=url -o,--output= -l,--selector= -c,--container= -f,--filename,--values=guess --set=
  traits: connects
  scheme: https

- program: kubectl logs, oc logs
  options: -f,--follow

- program: kubectl exec, oc exec
  operands: text command
  traits: [dash-command, elsewhere]

- program: kubectl run, kubectl debug
  operands: text...
  traits: [dash-command, elsewhere]

- program: terraform, tofu, terragrunt
  options: -chdir=dir -var,-target= -var-file,-state=read -out=write -auto-approve -destroy
  traits: one-dash

- program: gh, glab
  options: >-
    -R,--repo= --hostname=url -t,--title,--template= -b,--body= --body-file,--notes-file,--input=read -q,--jq=
    --json= -B,--base= -H,--head,--header= -L,--limit= -S,--search= --label,--state,--notes=
  traits: fetches
  scheme: https

- program: gh api
  options: -X,--method= -f,--raw-field= -F,--field=upload
  operands: text...
  traits: fetches

- program: aws
  options: --profile,--region,--output,--query= --endpoint-url=url
  traits: fetches
  scheme: https

- program: gcloud, gsutil, az
  options: --project,--account,--format,--subscription=
  traits: fetches
