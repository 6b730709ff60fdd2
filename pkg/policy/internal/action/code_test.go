package action_test

import (
	"strings"
	"testing"

	"github.com/guardian/guardian/pkg/policy/internal/action"
)

var oneLiners = map[string]string{
	`python3 -c 'from shutil import rmtree as r; r(path="/a")'`:                   `delete /a ...`,
	`python3 -c 'd = Path.home() / "a"; (d / "b").unlink()'`:                      `delete ~/a/b`,
	`python3 -c 'os.chdir("/a"); os.remove("b")'`:                                 `delete /a/b`,
	`python3 -c 'subprocess.run(["rm", "b"], cwd="/a")'`:                          `delete /a/b`,
	`python3 -c 'd = "/a"; os.system(f"rm {d}/b"); os.system("rm %s/c" % d)'`:     `delete /a/b; delete /a/c`,
	`python3 -c 'open("\x2fa", "w").write(open("b").read())'`:                     `write /a; read /proj/b`,
	`python3 -c 'd = "/a"; d = pick(); shutil.rmtree(d); l.remove("/b")'`:         ``,
	`D=/a node -e 'fs.rmSync(path.join(process.env.D, "/b")) // fs.rmSync("/c")'`: `delete /a/b`,
	`node -e '["/a", "/b"].forEach(f => fs.unlinkSync(f))'`:                       `delete /a; delete /b`,
	`perl -e 'my $d = "/a"; unlink "$d/b"; unlink </c/*>'`:                        `delete /a/b; delete /c/*`,
	`perl -e 'qx{rm /d}'`:                              `delete /d`,
	`ruby -e 'd = "/a"; FileUtils.rm_r "#{d}/b"'`:      `delete /a/b ...`,
	`php -r 'array_map("unlink", glob("/a" . "/*"));'`: `delete /a/*`,
}

func TestPathsOfOtherLanguages(t *testing.T) { checkPaths(t, oneLiners) }

func FuzzCode(f *testing.F) {
	for line := range oneLiners {
		f.Add(strings.Split(line, "'")[1])
	}
	f.Fuzz(func(t *testing.T, code string) {
		for _, start := range [][]any{{"python", "-c"}, {"node", "-e"}, {"perl", "-e"}, {"ruby", "-e"}, {"php", "-r"}} {
			call := action.Call{Tool: "shell", Args: args{"command": append(start, code)}, Dir: "/proj"}
			checkInvariants(t, analyze(t, call))
		}
	})
}
