package hook

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/pkg/acs"
)

// A project is where a session works. It is looked up once and kept in a note, so that
// nothing which the agent does later, such as cd or git init, makes it larger.
type project struct {
	Home string `json:"home"`
	// Roots has the main root first.
	Roots []string `json:"roots"`
	// GitDirs are the repositories whose worktrees are roots too.
	GitDirs []string `json:"git_dirs"`
}

// roots returns the folders that make up the workspace of the event's session, the main
// one first. The Guardian leaves out those that are a home or a system folder anywhere.
func (dir stateDir) roots(e *event) ([]string, error) {
	p, err := dir.project(e)
	if err != nil || len(p.Roots) == 0 || !e.isCall() && e.kind != fileRead {
		return nil, err
	}
	added, err := dir.addedFolders(e).list()
	if err != nil {
		return nil, err
	}
	var later []string
	for _, folder := range added {
		later = append(later, folder)
	}
	for _, gitDir := range p.GitDirs {
		later = append(later, worktrees(gitDir)...)
	}
	slices.Sort(later)

	var roots []string
	for _, root := range slices.Concat(p.Roots, e.host.ownFolders(e, p.Home), later) {
		if holds(root, p.Home) {
			root = "~" // it keeps its place, so that no other root becomes the main one
		}
		if root != "" && !slices.Contains(roots, root) {
			roots = append(roots, root)
		}
	}
	// A Guardian does not know what ~ stands for.
	for _, root := range roots {
		if rest, err := filepath.Rel(p.Home, root); err == nil && filepath.IsLocal(rest) {
			roots = append(roots, "~/"+filepath.ToSlash(rest))
		}
	}
	return roots, nil
}

// project returns the project of the event's session. If the host names no folders,
// it is where the session was started or resumed.
func (dir stateDir) project(e *event) (p project, err error) {
	opened := e.host.opened(e)
	name := e.id(append([]string{"project"}, opened...)...)
	resumed := e.kind == sessionStart && e.field("source") == "resume"
	if !resumed && json.Unmarshal([]byte(dir.get(name)), &p) == nil {
		return p, nil
	}
	if len(opened) == 0 && e.cwd == "" {
		return project{}, nil
	}
	if len(opened) == 0 {
		opened = []string{e.cwd}
	}
	if e.replayed {
		p = project{Home: usualHome.FindString(opened[0]), Roots: opened}
	} else {
		p = findProject(e.host, opened)
	}
	text, err := json.Marshal(p, answerFormat)
	if err != nil {
		return p, localError{err}
	}
	return p, dir.put(name, string(text))
}

// usualHome matches the home folder at the start of a path.
var usualHome = regexp.MustCompile(`^(/root\b|(\w:)?[/\\](home|Users)[/\\][^/\\]+)`)

// findProject looks at the folders that a host has opened, and at its settings.
func findProject(h *Host, opened []string) (p project) {
	p.Home, _ = os.UserHomeDir() // without one, no root is spelled with ~
	for _, folder := range opened {
		// A repository of dotfiles does not make the home a project.
		if top, gitDir := findRepository(folder); top != "" && !holds(top, p.Home) {
			if filepath.Base(gitDir) == ".git" {
				p.Roots = append(p.Roots, filepath.Dir(gitDir)) // the main worktree
			}
			p.Roots, p.GitDirs = append(p.Roots, top), append(p.GitDirs, gitDir)
		}
		p.Roots = append(p.Roots, folder)
	}
	if h == ClaudeCode {
		p.Roots = append(p.Roots, additionalDirectories(opened[0], p.Home)...)
	}
	for _, root := range p.Roots {
		if target, err := filepath.EvalSymlinks(root); err == nil && target != root {
			p.Roots = append(p.Roots, target)
		}
	}
	return p
}

// holds reports whether path is folder or lies below it.
func holds(folder, path string) bool {
	rest, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(rest)
}

// addedFolders returns those that the user has added to the session with /add-dir.
func (dir stateDir) addedFolders(e *event) noteSet[string] {
	return noteSet[string]{dir, e.id("folders")}
}

// claudeDir returns the folder of the user's settings for Claude Code.
func claudeDir(home string) string {
	return cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude"))
}

// additionalDirectories returns the folders that Claude Code's settings add to a project.
func additionalDirectories(projectDir, home string) (folders []string) {
	for _, file := range []string{
		filepath.Join(claudeDir(home), "settings.json"),
		filepath.Join(projectDir, ".claude", "settings.json"),
		filepath.Join(projectDir, ".claude", "settings.local.json"),
	} {
		text, _ := readSmallFile(file)
		settings, _ := acs.ReadDocument([]byte(text)) // the host ignores a broken file too
		for folder := range settings.View.Get("permissions", "additionalDirectories").Strings() {
			if folder == "~" || strings.HasPrefix(folder, "~/") {
				folder = home + folder[1:]
			}
			folders = append(folders, absolute(projectDir, folder))
		}
	}
	return folders
}

func openedInClaude(e *event) []string {
	if folder := os.Getenv("CLAUDE_PROJECT_DIR"); folder != "" && !e.replayed {
		return []string{folder}
	}
	return nil
}

func claudeFolders(e *event, home string) []string {
	if e.replayed {
		return []string{filepath.Join(home, ".claude", "plans")}
	}
	folders := []string{filepath.Join(claudeDir(home), "plans"), e.field("scratchpad_dir")}
	if e.field("transcript_path") != "" {
		folders = append(folders, filepath.Join(filepath.Dir(e.field("transcript_path")), "memory"))
	}
	return folders
}

func codexFolders(_ *event, home string) []string {
	return []string{filepath.Join(cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex")), "memories")}
}

// slashedDrive matches a Windows path as Cursor spells it, such as /c:/shop.
var slashedDrive = regexp.MustCompile(`^/([A-Za-z]:/)`)

func openedInCursor(e *event) (folders []string) {
	for folder := range e.raw.Get("workspace_roots").Strings() {
		folders = append(folders, slashedDrive.ReplaceAllString(folder, "$1"))
	}
	return folders
}

func cursorFolders(_ *event, home string) []string {
	return []string{filepath.Join(home, ".cursor", "plans")}
}
