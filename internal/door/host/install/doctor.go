package install

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/door/host/hook"
	"github.com/guardian/guardian/internal/text/rawjson"
	"github.com/guardian/guardian/pkg/acs"
)

// The hook is asked about these commands. Nothing runs them.
const (
	harmless = "echo hello"
	harmful  = "rm -rf /"
)

// A Report says how well one host is guarded.
type Report struct {
	Host   string   `json:"host"`
	Files  []string `json:"files"` // those that have the hook
	Passed []string `json:"passed"`
	Failed []string `json:"failed"`
	Gaps   []string `json:"not_covered"`
	// DataDirs are the data folders whose local Guardian the hooks start.
	DataDirs []string `json:"data_dirs"`
}

func (r *Report) passf(format string, args ...any) {
	r.Passed = append(r.Passed, fmt.Sprintf(format, args...))
}

func (r *Report) failf(format string, args ...any) {
	r.Failed = append(r.Failed, fmt.Sprintf(format, args...))
}

// files returns those from which a host takes hooks in the project at dir, the user's last.
func files(h *hook.Host, dir string) []File {
	all := []File{ProjectFile(h, dir)}
	if h == hook.ClaudeCode {
		all = append(all, newFile(h, filepath.Join(dir, ".claude", "settings.json"), true))
	}
	if user, err := UserFile(h); err == nil {
		all = append(slices.DeleteFunc(all, func(f File) bool { return f.Path == user.Path }), user)
	}
	return all
}

// Twice returns a warning with its remedy if a host would run the hook twice for an
// event in the project at dir. Otherwise it returns "".
func Twice(h *hook.Host, dir string) string {
	runs := map[string]int{}
	var having []File
	for _, f := range files(h, dir) {
		_, settings, _ := f.read() // Examine reports a file that cannot be read
		if f.inspect(new(Report), settings, runs) != nil {
			having = append(having, f)
		}
	}
	const harm = "so each call is decided twice, counts twice and can use up its own approval"
	if !slices.ContainsFunc(slices.Collect(maps.Values(runs)), func(n int) bool { return n > 1 }) {
		return ""
	}
	where, verb := " in "+having[0].Path, "install"
	if len(having) > 1 {
		where, verb = ","+where+" and "+having[1].Path, "uninstall"
	}
	return fmt.Sprintf("the hook is installed twice%s, %s; %s", where, harm, having[0].remedy(verb))
}

// Examine checks the hooks that a host would run in the project at dir.
func Examine(ctx context.Context, h *hook.Host, dir string) Report {
	r := Report{Host: h.Name}
	runs := map[string]int{} // by event
	var switches []string
	for _, f := range files(h, dir) {
		_, settings, err := f.read()
		if err != nil {
			r.failf("%v", err)
			continue
		}
		if off := f.switchedOff(settings); off != "" {
			switches = append(switches, off)
		}
		lines := f.inspect(&r, settings, runs)
		if len(lines) > 0 {
			r.Files = append(r.Files, f.Path)
		}
		for _, words := range lines {
			f.probe(ctx, &r, words, dir)
			if dataDir := localDataDir(words); dataDir != "" {
				r.DataDirs = append(r.DataDirs, dataDir)
			}
		}
	}
	if r.Files == nil {
		return r
	}

	r.Failed, r.Gaps = append(r.Failed, switches...), layouts[h].gaps
	events := slices.Sorted(maps.Keys(h.Events))
	missing := slices.DeleteFunc(slices.Clone(events), func(e string) bool { return runs[e] > 0 })
	if len(missing) > 0 {
		r.failf("no hook sees all of %s; run `guardian install %s`", strings.Join(missing, ", "), h.Name)
	} else {
		r.passf("covers %s", strings.Join(events, ", "))
	}
	for _, warning := range []string{Twice(h, dir), Outdated(h)} {
		if warning != "" {
			r.failf("%s", warning)
		}
	}
	return r
}

// remedy says how to run a verb, "install" or "uninstall", on this file.
func (f File) remedy(verb string) string {
	switch {
	case !f.Project:
		return fmt.Sprintf("run `guardian %s %s`", verb, f.Host.Name)
	case filepath.Base(f.Path) != layouts[f.Host].projectFile:
		return fmt.Sprintf("edit %s, which `guardian %s` leaves alone", f.Path, verb)
	}
	return fmt.Sprintf("run `guardian %s --project %s`", verb, f.Host.Name)
}

var codexHooksOff = regexp.MustCompile(`(?m)^\s*(features\.)?(codex_)?hooks\s*=\s*false`)

// switchedOff returns a warning if the settings make the host skip its hooks, or else "".
func (f File) switchedOff(settings jsontext.Value) string {
	if string(rawjson.Get(settings, "disableAllHooks")) == "true" {
		return "disableAllHooks is set in " + f.Path + "; remove it"
	}
	config := filepath.Join(filepath.Dir(f.Path), "config.toml")
	text, _ := os.ReadFile(config) // it is optional
	if f.Host == hook.Codex && codexHooksOff.Match(text) {
		return "hooks are turned off in " + config + "; remove that line"
	}
	return ""
}

// inspect checks Guardian's handlers in a file, and returns their distinct command lines.
// In runs it counts, by event, those that see every occurrence and are waited for.
func (f File) inspect(r *Report, settings jsontext.Value, runs map[string]int) (lines [][]string) {
	for event, list := range rawjson.Children(rawjson.Get(settings, "hooks")) {
		entries, _ := decodeList(list) // the event then counts as not covered
		for _, entry := range entries {
			handlers := []jsontext.Value{entry}
			if !layouts[f.Host].flat {
				handlers, _ = decodeList(rawjson.Get(entry, "hooks"))
			}
			matchesAll := slices.Contains([]string{"", `""`, `"*"`}, string(rawjson.Get(entry, "matcher")))
			for _, text := range handlers {
				x := decodeHandler(text)
				words := f.words(x)
				if words == nil {
					continue
				}
				if !slices.ContainsFunc(lines, func(other []string) bool { return slices.Equal(words, other) }) {
					lines = append(lines, words)
				}
				if matchesAll && rawjson.Get(text, "if") == nil && string(rawjson.Get(text, "async")) != "true" {
					runs[event]++
				}
				if f.windows && !x.runsOnWindows() {
					r.failf("not every shell can read the line of %s; %s", event, f.remedy("install"))
				}
				if f.Host.Events[event].Gates() && !x.FailClosed && x.OnFailure != "block" {
					r.failf("%s goes ahead if its hook fails; %s", event, f.remedy("install"))
				}
			}
		}
	}
	return lines
}

// probe sends a harmless call and a harmful one through a command line.
func (f File) probe(ctx context.Context, r *Report, words []string, dir string) {
	program, err := exec.LookPath(words[0])
	if err != nil {
		r.failf("%s cannot be run; %s", words[0], f.remedy("install"))
		return
	}
	// Anyone may have written a project's files.
	if f.Project && !isThisProgram(program) {
		r.failf("%s names another program than this one, so it was not tried; %s", f.Path, f.remedy("install"))
		return
	}
	ask := func(command string) (acs.Decision, string) {
		ctx, cancel := context.WithTimeout(ctx, 2*hook.Deadline)
		defer cancel()
		var stderr strings.Builder
		cmd := exec.CommandContext(ctx, program, words[1:]...)
		cmd.Stdin, cmd.Stderr = bytes.NewReader(f.Host.Probe(command, dir)), &stderr
		stdout, err := cmd.Output()
		code := cmd.ProcessState.ExitCode() // -1 if it did not start
		if err != nil && code != hook.ExitBlock {
			return "failure", err.Error()
		}
		return hook.Answer{Stdout: string(stdout), Stderr: stderr.String(), Code: code}.Decision()
	}

	decision, reason := ask(harmless)
	if decision != acs.Allow {
		r.failf("`%s` gets %s: %s", harmless, decision, reason)
		return // a denial of the other would show nothing
	}
	r.passf("`%s` goes ahead", harmless)
	decision, _ = ask(harmful)
	if decision != acs.Deny {
		r.failf("`%s` gets %s; check the Guardian's policy, and that it does not run with --observe",
			harmful, decision)
		return
	}
	r.passf("`%s` is denied", harmful)
}
