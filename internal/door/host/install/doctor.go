package install

import (
	"bytes"
	"context"
	"errors"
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
	"github.com/guardian/guardian/pkg/acs"
)

// The commands that a hook is asked about. Nothing runs them.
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

// Twice says so, with the remedy, if a host would run the hook twice for an
// event in the project at dir. Otherwise it returns "".
func Twice(h *hook.Host, dir string) string {
	runs := map[string]int{}
	var having []File
	for _, f := range files(h, dir) {
		if _, _, hooks, err := f.read(); err == nil && f.inspect(new(Report), hooks, runs) != nil {
			having = append(having, f)
		}
	}
	const harm = "so each call is decided twice, counts twice and can use up its own approval"
	switch {
	case !slices.ContainsFunc(slices.Collect(maps.Values(runs)), func(n int) bool { return n > 1 }):
		return ""
	case len(having) == 1:
		return fmt.Sprintf("the hook is installed twice in %s, %s; %s", having[0].Path, harm, having[0].remedy("install"))
	}
	return fmt.Sprintf("the hook is installed twice, in %s and %s, %s; %s", having[0].Path, having[1].Path, harm, having[0].remedy("uninstall"))
}

// Examine checks the hooks that a host would run in the project at dir.
func Examine(ctx context.Context, h *hook.Host, dir string) Report {
	r := Report{Host: h.Name}
	runs := map[string]int{} // by event
	var switches []string
	for _, f := range files(h, dir) {
		_, settings, hooks, err := f.read()
		if err != nil {
			r.failf("%v", err)
			continue
		}
		if off := f.switchedOff(settings); off != "" {
			switches = append(switches, off)
		}
		lines := f.inspect(&r, hooks, runs)
		if len(lines) > 0 {
			r.Files = append(r.Files, f.Path)
		}
		for _, words := range lines {
			f.probe(ctx, &r, words, dir)
		}
	}
	if r.Files == nil {
		return r
	}

	r.Failed, r.Gaps = append(r.Failed, switches...), layouts[h].gaps
	events := slices.Sorted(maps.Keys(h.Events))
	if missing := slices.DeleteFunc(slices.Clone(events), func(e string) bool { return runs[e] > 0 }); len(missing) > 0 {
		r.failf("no hook sees all of %s; run `guardian install %s`", strings.Join(missing, ", "), h.Name)
	} else {
		r.passf("covers %s", strings.Join(events, ", "))
	}
	if twice := Twice(h, dir); twice != "" {
		r.failf("%s", twice)
	}
	if outdated := Outdated(h); outdated != "" {
		r.failf("%s", outdated)
	}
	return r
}

// remedy says how to have the file's lines written anew or taken out, by the verb for that.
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

// switchedOff says so if the settings make the host skip its hooks.
func (f File) switchedOff(settings members) string {
	if string(settings.get("disableAllHooks")) == "true" {
		return "disableAllHooks is set in " + f.Path + "; remove it"
	}
	config := filepath.Join(filepath.Dir(f.Path), "config.toml")
	if text, _ := os.ReadFile(config); f.Host == hook.Codex && codexHooksOff.Match(text) {
		return "hooks are turned off in " + config + "; remove that line"
	}
	return ""
}

// inspect counts the hooks of each event, and returns their distinct command lines.
func (f File) inspect(r *Report, hooks members, runs map[string]int) (lines [][]string) {
	for _, event := range hooks {
		entries, _ := decodeList(event.value) // the event then counts as not covered
		for _, entry := range entries {
			group, _ := decodeMembers(entry)
			handlers := []jsontext.Value{entry}
			if !layouts[f.Host].flat {
				handlers, _ = decodeList(group.get("hooks"))
			}
			for _, text := range handlers {
				x := decodeHandler(text)
				words := f.words(x)
				if words == nil {
					continue
				}
				if !slices.ContainsFunc(lines, func(other []string) bool { return slices.Equal(words, other) }) {
					lines = append(lines, words)
				}
				own, _ := decodeMembers(text)
				if slices.Contains([]string{"", `""`, `"*"`}, string(group.get("matcher"))) && own.get("if") == nil && string(own.get("async")) != "true" {
					runs[event.name]++
				}
				if f.windows && !x.runsOnWindows() {
					r.failf("not every shell can read the line of %s; %s", event.name, f.remedy("install"))
				}
				if f.Host.Events[event.name].Gates() && !x.FailClosed && x.OnFailure != "block" {
					r.failf("%s goes ahead if its hook fails; %s", event.name, f.remedy("install"))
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
		if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != 2) {
			return "failure", err.Error()
		}
		return hook.Answer{Stdout: string(stdout), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}.Decision()
	}

	if decision, reason := ask(harmless); decision != acs.Allow {
		r.failf("`%s` gets %s: %s", harmless, decision, reason)
		return // a denial of the other would show nothing
	}
	r.passf("`%s` goes ahead", harmless)
	if decision, _ := ask(harmful); decision != acs.Deny {
		r.failf("`%s` gets %s; check the Guardian's policy, and that it does not run with --observe", harmful, decision)
		return
	}
	r.passf("`%s` is denied", harmful)
}
