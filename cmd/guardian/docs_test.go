//go:build unix

// These tests check the links of the README and the pages in docs/, and run their examples.
//
// Each page gets an empty home folder, and its code blocks are taken from top to bottom:
//
//   - A block whose first line is a comment with a file name, such as "# refunds.yaml", is saved
//     under that name.
//   - A yaml block that is a policy ("policy: NAME") or starts with a setting must load, unless
//     it is a *_test.yaml or the page shows `guardian policy check` failing on it.
//   - A console block is run. Blocks of any other language, such as sh, are only for reading.
//
// In a console block, a line that starts with "$ " is a command for sh, and a final backslash
// continues it. Variables last to the end of the page. The lines below a command are its output.
//
//   - The command must exit with 0, or with N if it ends in "# exits with N".
//   - Each line of output must be printed whole, in that order, on either stream. Other lines may
//     come between, and the amount of white space does not matter.
//   - "..." stands for any text. A name such as <approval-id> stands for one word, and later
//     commands on the page get that word in its place.
//   - "guardian serve FLAGS &" starts a server, after stopping the page's last one. It listens on
//     free ports, which replace 127.0.0.1:8787 and 127.0.0.1:8788 in later commands. No shell
//     reads its flags, and it does not get the page's variables.
//   - "cat FILE", if there is no such file, saves the lines below it as that file.
//   - "go install" is not run, because the test binary is already on PATH as guardian.

package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const repoRoot = "../.."

var (
	docsCodeBlock   = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	docsInlineCode  = regexp.MustCompile("`[^`\n]*`")
	docsLink        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	docsHeading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	docsPunctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	docsFileName    = regexp.MustCompile(`^(?:#|--) ([\w-]+\.\w+)\n`)
	docsPolicyID    = regexp.MustCompile(`(?m)^policy: [\w-]+ *(#.*)?$`)
	docsFirstKey    = regexp.MustCompile(`(?m)^([\w-]+):`)
	docsPlaceholder = regexp.MustCompile(`<[a-z][a-z-]*>`)
)

// docsPages returns the text of each page by its path in the repository.
func docsPages(t *testing.T) map[string]string {
	pages := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		paths, err := filepath.Glob(filepath.Join(repoRoot, pattern))
		if err != nil || paths == nil {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			pages[strings.TrimPrefix(path, repoRoot+"/")] = string(text)
		}
	}
	return pages
}

func TestDocsLinks(t *testing.T) {
	t.Parallel()
	pages := docsPages(t)
	for page, text := range pages {
		prose := docsInlineCode.ReplaceAllString(docsCodeBlock.ReplaceAllString(text, ""), "")
		for _, link := range docsLink.FindAllStringSubmatch(prose, -1) {
			if strings.Contains(link[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(link[1], "#")
			target := filepath.Join(filepath.Dir(page), cmp.Or(file, filepath.Base(page)))
			if _, err := os.Stat(filepath.Join(repoRoot, target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, link[1])
			} else if anchor != "" && !slices.Contains(anchorsOf(pages[target]), anchor) {
				t.Errorf("%s links to %s, but no heading has that anchor", page, link[1])
			}
		}
	}
}

// anchorsOf returns the anchors that GitHub gives to the headings of a page.
func anchorsOf(page string) (anchors []string) {
	prose := docsCodeBlock.ReplaceAllString(page, "")
	for _, heading := range docsHeading.FindAllStringSubmatch(prose, -1) {
		words := docsPunctuation.ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestDocsExamples(t *testing.T) {
	t.Parallel()
	serveHelp := (&machine{t: t}).run("serve", "--help")
	for page, text := range docsPages(t) {
		t.Run(strings.TrimPrefix(page, "docs/"), func(t *testing.T) {
			t.Parallel()
			r := newDocsReader(t)
			for _, block := range docsCodeBlock.FindAllStringSubmatch(text, -1) {
				language, body, file := block[1], block[2], "unnamed.yaml"
				if name := docsFileName.FindStringSubmatch(body); name != nil {
					file = name[1]
				}
				r.save(file, body)
				key := docsFirstKey.FindStringSubmatch(body)
				switch {
				case language == "console":
					r.follow(body)
				case language != "yaml", strings.HasSuffix(file, "_test.yaml"):
				case strings.Contains(text, "check "+file+" # exits with 1"):
				case docsPolicyID.MatchString(body):
					r.run("policy", "check", "--strict", "builtin:default", file)
				case key != nil && strings.Contains(serveHelp, " --"+key[1]+" "):
					r.run("policy", "print", "builtin:secrets", "--config", file)
				}
			}
		})
	}
}

// A docsReader follows the examples of one page.
type docsReader struct {
	*machine
	variables string            // a file that carries the shell's variables between commands
	actual    map[string]string // what each placeholder and default address stands for
	server    *process
}

func newDocsReader(t *testing.T) *docsReader {
	home := t.TempDir()
	stopLocalAtEnd(t, home)
	env := []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "GUARDIAN_ADMIN_LISTEN=off"}
	r := &docsReader{
		machine:   &machine{t: t, home: home, env: env},
		variables: filepath.Join(t.TempDir(), "variables"),
		actual:    map[string]string{},
	}
	// Nothing listens on port 0, so no example can reach a Guardian that the page did not start.
	r.useAddresses("127.0.0.1:0", "127.0.0.1:0")
	return r
}

func (r *docsReader) useAddresses(endpoint, admin string) {
	r.actual["127.0.0.1:8787"], r.actual["127.0.0.1:8788"] = endpoint, admin
	r.shell(fmt.Sprintf("GUARDIAN_LISTEN=%s GUARDIAN_ADMIN_URL=http://%s", endpoint, admin))
}

func (r *docsReader) save(name, text string) {
	if err := os.WriteFile(filepath.Join(r.home, name), []byte(text), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

// follow runs the commands of a console block.
func (r *docsReader) follow(block string) {
	examples := strings.Split("\n"+strings.ReplaceAll(block, "\\\n", ""), "\n$ ")
	if examples[0] != "" {
		r.t.Fatalf("a console block must start with a command:\n%s", block)
	}
	for _, example := range examples[1:] {
		command, shown, _ := strings.Cut(example, "\n")
		for written, actual := range r.actual {
			command = strings.ReplaceAll(command, written, actual)
		}
		code, comment, _ := strings.Cut(command, " # ")
		words := strings.Fields(code)
		switch {
		case strings.HasPrefix(code, "go install "):
		case strings.HasPrefix(code, "guardian serve ") && words[len(words)-1] == "&":
			r.restart(words[2 : len(words)-1])
			r.expect(command, shown, r.server.log.String())
		case len(words) == 2 && words[0] == "cat" && !r.has(words[1]):
			r.save(words[1], shown)
		default:
			output, exit := r.shell(command)
			if exit == "127" {
				r.t.Skipf("the example needs a program that is not installed: %s", output)
			}
			_, wantExit, _ := strings.Cut(comment, "exits with ")
			if exit != cmp.Or(wantExit, "0") {
				r.t.Fatalf("$ %s\nexited with %s:\n%s", command, exit, output)
			}
			r.expect(command, shown, output)
		}
	}
}

func (r *docsReader) has(file string) bool {
	_, err := os.Stat(filepath.Join(r.home, file))
	return err == nil
}

func (r *docsReader) restart(flags []string) {
	if r.server != nil {
		if err := r.server.stop(); err != nil {
			r.t.Fatalf("serve did not stop cleanly: %v\n%s", err, &r.server.log)
		}
	}
	r.server = r.serve(append(flags, "--admin-listen", "127.0.0.1:0")...)
	r.useAddresses(r.announced("url"), r.announced("admin_url"))
}

// announced returns the host and port of a URL that the server logs when it starts.
func (r *docsReader) announced(field string) string {
	address, err := url.Parse(fmt.Sprint(r.server.await("listening")[field]))
	if err != nil {
		r.t.Fatal(err)
	}
	return address.Host
}

// shell runs a command, and returns both of its streams and its exit code.
func (r *docsReader) shell(command string) (output, exit string) {
	const script = `set -a; if [ -e "$0" ]; then . "$0"; fi; trap 'export -p >"$0"' EXIT; `
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", script+command, r.variables)
	cmd.Dir, cmd.Env = r.home, r.env
	// If a command never ends, kill the shell together with all that it started.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	out, err := cmd.CombinedOutput()
	return string(out), exitCode(err)
}

// expect checks that the shown lines were printed, and learns what their placeholders stand for.
func (r *docsReader) expect(command, shown, output string) {
	squeeze := func(line string) string { return strings.Join(strings.Fields(line), " ") }
	var printed []string
	for line := range strings.Lines(output) {
		printed = append(printed, squeeze(line))
	}
	for line := range strings.Lines(shown) {
		if line = squeeze(line); line == "" || line == "..." {
			continue
		}
		pattern := strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*")
		want := regexp.MustCompile("^" + docsPlaceholder.ReplaceAllString(pattern, `(\S+)`) + "$")
		at := slices.IndexFunc(printed, want.MatchString)
		if at < 0 {
			r.t.Fatalf("$ %s\ndid not print %q:\n%s", command, line, output)
		}
		for i, name := range docsPlaceholder.FindAllString(line, -1) {
			r.actual[name] = want.FindStringSubmatch(printed[at])[i+1]
		}
		printed = printed[at+1:]
	}
}
