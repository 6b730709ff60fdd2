package action_test

import (
	"testing"

	"github.com/guardian/guardian/pkg/policy/internal/action"
)

func checkPaths(t *testing.T, tests map[string]string) {
	t.Helper()
	for line, want := range tests {
		checkSet(t, line, paths(analyze(t, bash(line))), want)
	}
}

func TestPathSpelling(t *testing.T) {
	checkPaths(t, map[string]string{
		`cat a/./b/../c //etc/../x /..`:      `read /proj/a/c; read /x; read /`,
		`cat ~ ~/a $HOME/b "${HOME}"/../c`:   `read ~; read ~/a; read ~/b; read ~/../c`,
		`cat ~root/a ./~ ./?`:                `read ~root/a; read /proj/~; read /proj/?`,
		`HOME=/etc; cat ~/a`:                 `read /etc/a`,
		`cat /etc/$X $Y/a b/$Z /mnt$HOME`:    `read ?/etc/$X; read ?/$Y/a; read ?/proj/b/$Z; read ?/mnt~`,
		`cat /proj/$X/../a`:                  `read ?/proj/a`,
		`cat $PWD/a $(pwd)/b`:                `read /proj/a; read /proj/b`,
		`cat *.go .*/.?/a`:                   `read /proj/*.go; read ?/proj/.*/.?/a`,
		`cat a/**/../../b`:                   `read ?/proj/b`,
		`cat 'c:\a\..\b'`:                    `read C:/b`,
		`d=$(mktemp -d); rm -r "$d"`:         `delete /tmp/tmp.XXXXXXXXXX ...`,
		`ssh h.example rm /proj/a b`:         `delete ?/proj/a; delete ?/b`,
		`x=/proj/a; sh -c 'rm -r $x/'`:       `delete ?/$x ...`,
		`a >/dev/null 2>&1 </dev/stdin 3>&-`: ``,
		`a <i >o 2>>e &>b >&c <>d >|f`: `read /proj/i; write /proj/o; write /proj/e; write /proj/b; write /proj/c; ` +
			`read /proj/d; write /proj/d; write /proj/f`,
	})
}

func TestVariablesThatNameAWorkingDirectory(t *testing.T) {
	checkPaths(t, map[string]string{
		`cd /a; cat $PWD/x`:                   `read ?/$PWD/x; read /a/x; read /proj/x`,
		`cd /a; cat "$(pwd)"//x /$PWD/y`:      `read ?/$PWD/x; read /a/x; read /proj/x; read ?/$PWD/y; read /a/y; read /proj/y`,
		`cd /a; d=$PWD; cd /b && cat $d/x`:    `read ?/$PWD/x; read /a/x; read /proj/x`,
		`cd /a; sh -c "cd /b && cat $PWD/x"`:  `read ?/$PWD/x; read /a/x; read /proj/x`,
		`cd /a && cd "$X" && cat $PWD/x`:      `read ?/$PWD/x; read ?/$X/x`,
		`cd /a && cat ~+/x ~+ ~0/y`:           `read /a/x; read /a; read /a/y`,
		`cd /a && cat $OLDPWD/x ~-/y`:         `read ?/$OLDPWD/x; read /proj/x; read ?/$OLDPWD/y; read /proj/y`,
		`cd /a && cd /b && sh -c 'cat ~-/x'`:  `read ?/$OLDPWD/x; read /a/x`,
		`cd /a && cd "$OLDPWD" && cat x`:      `read ?/$OLDPWD/x; read /proj/x`,
		`cat $OLDPWD/x`:                       `read ?/$OLDPWD/x`,
		`cd /a && OLDPWD=/b && cat $OLDPWD/x`: `read /b/x`,
		`OLDPWD=/b; cd /a; cat $OLDPWD/x`:     `read ?/$OLDPWD/x; read /proj/x; read /b/x`,
		`OLDPWD=/b; pushd -n /a && cat ~-/x`:  `read ?/$OLDPWD/x; read /proj/x; read /b/x`,
	})
}

func TestAWriteThatMayGoElsewhereLeavesAScriptInDoubt(t *testing.T) {
	for write, want := range map[string]bool{`echo ls > x.sh`: true, `echo ls > $PWD/x.sh`: true, `echo ls > /proj/x.sh`: false} {
		if line := `echo zap > x.sh; cd /a; ` + write + `; sh /proj/x.sh`; isOpaque(analyze(t, bash(line))) != want {
			t.Errorf("%s: opaque is not %t", line, want)
		}
	}
}

func TestASavedFolderDoesNotMultiply(t *testing.T) {
	if line := `cd "$X" && R=$PWD && for d in a b c d; do cd "$R/$d" && cat go.mod; done`; isOpaque(analyze(t, bash(line))) {
		t.Errorf("%s is opaque", line)
	}
}

func TestWorkingDirectory(t *testing.T) {
	checkPaths(t, map[string]string{
		`cd /a && cd b && rm x`:                          `delete /a/b/x`,
		`cd /a; rm x`:                                    `delete /a/x; delete /proj/x`,
		`cd /a || exit; rm x`:                            `delete /a/x`,
		`cd /a || exit 1 2; rm x`:                        `delete /a/x; delete /proj/x`,
		`for i in 1; do cd / && break; cd ~; done; rm x`: `delete /x; delete ~/x`,
		`cd /a || rm x`:                                  `delete /proj/x`,
		`! cd /a || rm x`:                                `delete /a/x`,
		`if cd /a; then rm x; else rm y; fi`:             `delete /a/x; delete /proj/y`,
		`cd ..; rm x`:                                    `delete /x`,
		`cd; rm x`:                                       `delete ~/x`,
		`a && cd /; rm x`:                                `delete /x; delete /proj/x`,
		`(cd /); $(cd /); cd / & rm x`:                   `delete /proj/x`,
		`sh -c 'cd /'; env cd / && rm x`:                 `delete /proj/x`,
		`command cd /a && eval cd b && rm x`:             `delete /a/b/x`,
		`cd "$D" && rm x /y`:                             `delete ?/$D/x; delete /y`,
		`cd /a && cd - && rm x`:                          `delete /proj/x`,
		`cd - && rm x`:                                   `delete ?/x`,
		`pushd /a && rm x && popd && rm y`:               `delete /a/x; delete /proj/y`,
		`CDPATH=/; cd etc && rm x`:                       `delete ?/x`,
		`CDPATH=/ cd etc && rm x`:                        `delete ?/x`,
		`cd() { :; }; cd a && rm ../x`:                   `delete /x; delete /proj/x`,
		`f() { cd /; }; f; rm x`:                         `delete /x; delete /proj/x`,
		`while a; do rm x; cd ..; done`:                  `delete /proj/x; delete /x`,
		`trap 'rm x' EXIT; cd /`:                         `delete /proj/x; delete /x`,
		`git -C /a -C b rm x; rm y`:                      `read /a; read /a/b; delete /a/b/x; delete /proj/y`,
		`env -C /a rm x`:                                 `read /a; delete /a/x`,
		`find /a -name b -execdir rm x {} ';'`:           `read /a ...; delete ?/x; delete /a/**/b`,
	})
}

func TestProgramPaths(t *testing.T) {
	checkPaths(t, map[string]string{
		`rm -R /a`:                             `delete /a ...`,
		`rmdir /a; unlink /b; shred -n 1 /c`:   `delete /a; delete /b; delete /c`,
		`truncate -s 0 /a; touch -r /b /c`:     `write /a; read /b; write /c`,
		`mv /a /b.txt`:                         `read /a ...; delete /a ...; write /b.txt ...`,
		`cp /a /b`:                             `read /a; write /b; write /b/a`,
		`cp -r /a /b /c`:                       `read /a ...; read /b ...; write /c/a ...; write /c/b ...`,
		`cp -t /c /a`:                          `read /a; write /c/a`,
		`ln -s /a`:                             `read /a; write /proj/a`,
		`install -m 755 -d /a`:                 `write /a`,
		`rsync -a --delete /a/ /b/`:            `read /a ...; delete /b ...; write /b ...`,
		`scp -i /k /a h.example:/b`:            `read /k; read /a`,
		`scp h.example:/a /b/`:                 `write /b/a`,
		`a | tee -a /b; dd if=/c of=/dev/sda`:  `write /b; read /c; write /dev/sda`,
		`head -n 5 /a; tail -f /b`:             `read /a; read /b`,
		`grep /a /b; grep -e /c -f /d /e`:      `read /b; read /d; read /e`,
		`grep -r x; a | grep y`:                `read /proj ...`,
		`rg -g '*.pem' x /a`:                   `read /a ...; read /proj/**/*.pem`,
		`sed /a/d /b; sed -ni.bak -e p /c`:     `read /b; read /c; write /c`,
		`sed -i '' 's/a/b/w /c' /d`:            `write /c; read /d; write /d`,
		`awk -F: '{ print > "/a" }' /b`:        `write /a; read /b`,
		`perl -pi -e 1 /a`:                     `read /a; write /a`,
		`tar -czf /a.tgz -C /b c`:              `write /a.tgz; read /b/c ...`,
		`tar xf /a -C /b`:                      `read /a; write /b ...`,
		`zip -r /a.zip /b; unzip /c -d /d`:     `write /a.zip; read /b ...; read /c; write /d ...`,
		`chmod -R 777 /a; chmod -x /b`:         `write /a ...; write /b`,
		`chown a:b /c; mkdir -pm 700 /d`:       `write /c; write /d`,
		`find /a -type f -delete`:              `read /a ...; delete /a ...`,
		`find -name '*.o' -delete`:             `read /proj ...; delete /proj/**/*.o`,
		`find /a -delete -name b`:              `read /a ...; delete /a ...`,
		`find /a ! -name b -exec rm {} +`:      `read /a ...; delete /a/**`,
		`find . -name b -print0 | xargs -0 rm`: `read /proj ...; delete /proj/**/b`,
		`source /a; bash /b c; python /d.py`:   `read /a; read /b; read /d.py`,
		`curl -o /a -T /b -d @/c -F 'x=@/d;type=e' -d f=g --data-raw @/h h.example`: `write /a; read /b; read /c; read /d`,
		`curl file:///etc/%61`:                                                      `read /etc/a`,
		`wget -O /a h.example; wget -P /b h/c`:                                      `write /a; write /b/c`,
		`git clean -fdx; git clean -n /a`:                                           `delete /proj ...`,
		`git clean -n --no-dry -f`:                                                  `delete /proj ...`,
		`git checkout main -- a`:                                                    `write /proj/a ...`,
		`git commit -m /a; git add .env`:                                            `read /proj/.env`,
		`sqlite3 /a 'select 1'; mkfs.ext4 /b`:                                       `read /a; write /a; write /b`,
		`docker run -v /a:/b -v /c:/d:ro -v e:/f i`:                                 `read /a ...; write /a ...; read /c ...`,
		`mytool ~/.netrc --key=/a b.pem k=/c word 1.5 'a b/c'`:                      `read ~/.netrc; read /a; read /proj/b.pem; read /c`,
		`echo /a; test -f /b`:                                                       ``,
		"apply_patch <<'E'\n*** Begin Patch\n*** Delete File: /a\n*** End Patch\nE": `delete /a`,
		`cd /a && apply_patch '*** Add File: b'`:                                    `write /a/b`,
		`apply_patch < f`:                                                           `read /proj/f; write ?/$(...)`,
	})
}

func TestResolvedAndWorkspace(t *testing.T) {
	for _, tt := range []struct {
		dir, line, path     string
		resolved, workspace bool
	}{
		{"/proj/", `rm a`, "/proj/a", true, true},
		{"/proj", `rm .`, "/proj", true, true},
		{"/proj", `rm ../worked`, "/worked", true, false},
		{"/proj", `rm a/$X`, "?/proj/a/$X", false, false},
		{"/proj", `rm ~/a`, "~/a", false, false},
		{`c:\Work`, `rm 'a\b'`, "C:/Work/a/b", true, true},
		{`c:\Work`, `rm C:/WORK/a`, "C:/Work/a", true, true},
		{"", `rm a/../b`, "b", false, true},
		{"", `rm a/../../b`, "../b", false, false},
		{"", `rm /a`, "/a", true, false},
		{"", `rm ./C:/a`, "./C:/a", false, true},
		{"", `cd a && rm ../b`, "b", false, true},
		{"", `cd .. && rm a`, "../a", false, false},
		{"", `d=$PWD; cd /tmp && rm "$d/a"`, "a", false, true},
		{"relative", `rm a`, "a", false, true},
	} {
		call := bash(tt.line)
		call.Dir = tt.dir
		want := action.Path{Path: tt.path, Access: action.Delete, Resolved: tt.resolved, Workspace: tt.workspace}
		if got := analyze(t, call).Paths; len(got) != 1 || got[0] != want {
			t.Errorf("%q in %q gives %+v, want %+v", tt.line, tt.dir, got, want)
		}
	}
}

func TestWithin(t *testing.T) {
	for _, tt := range []struct {
		path, dir string
		want      bool
	}{
		{"/srv/box/./x/../a", "/srv/box", true},
		{"/srv/box", "/srv/box/", true},
		{"/a", "/", true},
		{`c:\Users\a`, "C:/users", true},
		{"/srv/box/../vault/a", "/srv/box", false},
		{"/srv/boxed/a", "/srv/box", false},
		{"/opt/a", "/srv/box", false},
		{"/srv/box/.*/a", "/srv/box", false},
		{"~/a", "~", false},
		{"a/b", "a", false},
		{"?/srv/a", "/", false},
		{"/a", "", false},
	} {
		if got := action.Within(tt.path, tt.dir); got != tt.want {
			t.Errorf("Within(%q, %q) = %v", tt.path, tt.dir, got)
		}
	}
}

func mayMatch(path, glob string) bool {
	globs, _ := action.CompileGlobs(glob) // a bad glob matches nothing
	return globs.MayMatch(path)
}

func TestMayBeWithinAndMayHold(t *testing.T) {
	const dir = "/srv/[Box]/.keys"
	for _, tt := range []struct {
		within, holds bool
		paths         []string
	}{
		{true, true, []string{dir, "/SRV/[box]/.keys", "/s*/*/.k*", "/**/.keys", "?" + dir, "../.." + dir, "~/.." + dir}},
		{true, false, []string{dir + "/a", "/srv/?box?/.keys/*", dir + "/*/b"}},
		{false, true, []string{"/", "/srv", "/s?v", "/*/*", "/srv/[box]", "../srv"}},
		{false, false, []string{dir + "2", "/srv/b/.keys", "/srv/*/*", "**/.keys", "srv", "*", "?", "..", "../**/.keys", "~"}},
	} {
		for _, path := range tt.paths {
			if within, holds := action.MayBeWithin(path, dir), action.MayHold(path, dir); within != tt.within || holds != tt.holds {
				t.Errorf("%s: may be within: %v, may hold: %v", path, within, holds)
			}
		}
	}
}

func TestMayMatch(t *testing.T) {
	for _, tt := range []struct {
		glob    string
		yes, no []string
	}{
		{
			"**/.ssh/**",
			[]string{"~/.ssh/id_rsa", "/root/.ssh", ".ssh/a", "~/.SSH/a", "~/.ss*/id_rsa", "~/.*", "?/$X/.ssh/a", "~/.[r-t]sh/*"},
			[]string{"~/.sshd/a", "*", "~/*/id_rsa", "/proj/**/*.go", "~/?ssh/a", "?", "~/.[!s]sh/a"},
		},
		{"**/.env", []string{".e?v", "/a/.en[[:alpha:]]", "/a/**/.env"}, []string{"*", "*.env", "/a/.e?", "[.]env"}},
		{"**/id_rsa*", []string{"id_*", "/a/*rsa", "??_???"}, []string{"*", "*.go", "/a/**"}},
		{"**/*.{pem,key}", []string{"a.pem", "/a/*.k*", "*.p?m"}, []string{"*", "*.go"}},
		{"**/.aws/credentials", []string{"~/.aws/*", "~/.a*/**"}, []string{"~/*/*", "~/.aws/*.bak"}},
		{"/etc/shadow", []string{"/etc/*", "/*/*", "/**", "?/etc/shadow", "../../etc/shadow"}, []string{"/*", "**/shadow", "etc/shadow", "/var/*"}},
		{"/a{,/{b,c{d,e}}}", []string{"/a", "/a/b", "/a/ce", "/a/c?"}, []string{"/a/c", "/ab"}},
		{`/app/\[id\]/*`, []string{"/app/[id]/a"}, []string{"/app/i/a"}},
	} {
		for want, paths := range map[bool][]string{true: tt.yes, false: tt.no} {
			for _, path := range paths {
				if got := mayMatch(path, tt.glob); got != want {
					t.Errorf("MayMatch(%q, %q) = %v", path, tt.glob, got)
				}
			}
		}
	}
}
