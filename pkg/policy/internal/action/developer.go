package action

import "strings"

const (
	npmOptions = `--registry=url --prefix,-C,--dir,--cwd=dir -w,--workspace= -F,--filter= --userconfig=read --cache=
		--tag= --access= --otp= --loglevel= --scope= --omit= --include= `
	pipOptions = `-i,--index-url,--extra-index-url,--index,--default-index,--proxy=url -f,--find-links=guess
		-r,--requirement,--requirements,--constraint=guess -e,--editable=guess -t,--target,--prefix,--root=write
		--python,--cache-dir,--timeout,--retries,--trusted-host,--only-binary,--no-binary,--log= `
	uvRunOptions = `--with,--with-editable,--from,--spec,--extra,--group,--package,-p= --with-requirements,--env-file=read`

	containerOptions = `-e,--env= --env-file=read -u,--user= -w,--workdir= --detach-keys= --index= `
	runOptions       = containerOptions + `-v,--volume,--mount=volume --entrypoint= --name= -p,--publish= -l,--label= -m,--memory=
		-h,--hostname= -a,--attach= -c,--cpu-shares= --network,--net,--platform,--restart,--pull,--cpus,--gpus,--device=
		--cap-add,--cap-drop,--security-opt,--add-host,--dns,--link,--tmpfs,--shm-size,--ulimit,--pid,--ipc,--userns=
		--log-driver,--log-opt,--volumes-from,--expose,--group-add,--runtime,--health-cmd,--health-interval,--stop-signal=`
)

// developerPrograms are package managers, build tools and the clients of
// hosted services. Their global options are listed so that the first operand
// is the subcommand.
var developerPrograms = map[string]program{
	"npm, yarn": {options: npmOptions},
	"pnpm":      {options: npmOptions + "-w,--workspace-root"},
	"bun":       {options: npmOptions + "-e,--eval,-p,--print=code"},
	`npm install, npm i, npm add, npm ci, npm update, npm publish, npm unpublish, pnpm install, pnpm i, pnpm add,
		pnpm update, pnpm publish, yarn install, yarn add, yarn publish, yarn npm, bun install, bun i, bun add,
		bun publish`: {operands: "repo...", traits: connects, run: dropAliases},
	"npx, pnpx, bunx, npm exec, npm x, bun x, pnpm dlx, yarn dlx, corepack": {
		options: npmOptions + "-p,--package= -c,--call=shell", operands: "command", traits: versioned,
	},
	"pnpm exec, yarn exec": {options: "-c,--shell-mode", operands: "command", run: runPnpmExec},

	"pip, pipx": {options: pipOptions},
	"uv":        {options: pipOptions + "--directory=dir --project,--config-file=read --color= --publish-url=url --token="},
	`pip install, pip download, pipx install, uv add, uv sync, uv publish, uv pip install,
		uv tool install`: {traits: connects},
	"uvx, uv run, uv tool run, pipx run": {options: pipOptions + uvRunOptions, operands: "command", traits: versioned},
	"poetry, pdm, hatch, pipenv, rye, pixi": {
		options: "-C,--directory=dir -P,--project= -r,--repository= -u,--username= -p,--password=",
	},
	"poetry run, pdm run, hatch run, pipenv run, rye run, pixi run, bundle exec, rbenv exec, pyenv exec, asdf exec, volta run, go tool": {
		operands: "command",
	},
	"conda run, mamba run, micromamba run": {options: "-n,--name= -p,--prefix= --cwd=dir", operands: "command"},
	"twine": {
		options: "-r,--repository= --repository-url=url -u,--username= -p,--password= --config-file=read", traits: connects,
	},
	"mise":                   {options: "-C,--cd=dir -E,--env= -j,--jobs="},
	"mise exec, mise x":      {options: "-c,--command=shell", operands: "text...", traits: dashCommand},
	"nix develop, nix shell": {options: "-c,--command=command"},

	"cargo": {
		options: "-C=dir -Z= --config= --color= --manifest-path=read -p,--package= --registry= --token= --index,--git=url --version?",
		traits:  plusOptions,
	},
	"cargo install":            {options: "--version,--vers= --root=write --path=read", traits: connects},
	"cargo add, cargo publish": {traits: connects},
	"rustup run":               {operands: "text command"},
	"gem":                      {options: "-v,--version= -s,--source,--host=url -k,--key="},
	"go": {
		options: `-C=dir -o,-coverprofile,-cpuprofile,-memprofile=write -exec,-toolexec=shell
			-run,-skip,-bench,-fuzz,-tags,-ldflags,-gcflags,-timeout,-count,-p,-f,-mod=`,
		traits: oneDash,
	},
	"gofmt, goimports, gofumpt": {options: "-w:inplace -r= -local=", operands: "read...", traits: oneDash | recurses},
	"make, gmake": {
		options: "-C,--directory=dir -f,--file,--makefile=read -E,--eval=code -I= -o= -W=", run: runMake,
	},
	"java, javac, ffmpeg, xcodebuild":     {traits: oneDash},
	"cc, gcc, g++, clang, clang++, rustc": {options: "-o=write", traits: oneDash},

	"docker, podman, nerdctl": {
		options: "-H,--host=url -c,--context= --config=read -l,--log-level=", traits: ownOptions, scheme: "tcp",
	},
	"docker *, podman *, nerdctl *": {},
	"docker compose, podman compose, docker-compose": {
		options: "-f,--file=read -p,--project-name= --profile= --env-file=read --project-directory=read", traits: ownOptions,
	},
	"docker compose *, podman compose *, docker-compose *": {},
	"docker exec, docker container exec, docker compose exec, docker-compose exec, podman exec, nerdctl exec": {
		options: containerOptions, operands: "text command", traits: elsewhere,
	},
	`docker run, docker create, docker container run, docker compose run, docker-compose run, podman run,
		nerdctl run`: {options: runOptions, operands: "text command", traits: elsewhere, run: runContainer},
	"docker build, docker buildx build, podman build": {
		options: "-t,--tag= -f,--file=read -o,--output=guess --build-arg= --target= --platform=",
	},
	"docker push, docker pull, docker login, podman push, podman pull, podman login": {
		options: "-u,--username= -p,--password= --platform=", operands: "text...", traits: connects,
	},
	"kubectl, oc, helm": {
		options: `-n,--namespace= --context,--kube-context,--cluster,--user,--as,--token,--request-timeout= --kubeconfig=read
			-s,--server=url -o,--output= -l,--selector= -c,--container= -f,--filename,--values=guess --set=`,
		traits: connects, scheme: "https",
	},
	"kubectl logs, oc logs":      {options: "-f,--follow"},
	"kubectl exec, oc exec":      {operands: "text command", traits: dashCommand | elsewhere},
	"kubectl run, kubectl debug": {operands: "text...", traits: dashCommand | elsewhere},
	"terraform, tofu, terragrunt": {
		options: "-chdir=dir -var,-target= -var-file,-state=read -out=write -auto-approve -destroy", traits: oneDash,
	},
	"gh, glab": {
		options: `-R,--repo= --hostname=url -t,--title,--template= -b,--body= --body-file,--notes-file,--input=read -q,--jq= --json=
			-B,--base= -H,--head,--header= -L,--limit= -S,--search= --label,--state,--notes=`,
		traits: fetches, scheme: "https",
	},
	"gh api": {options: "-X,--method= -f,--raw-field= -F,--field=upload", operands: "text...", traits: fetches},
	"aws": {
		options: "--profile,--region,--output,--query= --endpoint-url=url", traits: fetches, scheme: "https",
	},
	"gcloud, gsutil, az": {options: "--project,--account,--format,--subscription=", traits: fetches},
}

// dropAliases keeps package names such as npm:left-pad from being read as
// host:path.
func dropAliases(p *process) {
	for i, name := range p.operands {
		if !hasScheme(name) && !strings.HasPrefix(name, "git@") && strings.Contains(name, ":") {
			p.operands[i] = ""
		}
	}
}

func runPnpmExec(p *process) {
	if p.has("-c") || p.name == "yarn" {
		p.tailRole = asLine
	}
}

// runMake notices a makefile that the call supplies on standard input.
func runMake(p *process) {
	for _, name := range p.values("-f") {
		if name == "-" || isStream(name) {
			code, _ := p.scriptFile(name)
			p.markOpaque(code)
		}
	}
}

func runContainer(p *process) {
	if entry := p.values("--entrypoint"); len(entry) > 0 {
		p.tail, p.tailRole = append(entry[len(entry)-1:], p.tail...), asCommand
	} else if len(p.tail) > 0 && strings.HasPrefix(p.tail[0], "-") {
		p.tail = nil // options for the image's own program
	}
}
