package hook

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/text/bom"
)

// findRepository returns the top of the worktree that holds a folder, and the git folder
// that all worktrees of its repository share. It reads git's files, since running git
// would take longer than the rest of the hook.
func findRepository(folder string) (top, gitDir string) {
	if !filepath.IsAbs(folder) {
		return "", ""
	}
	for top = filepath.Clean(folder); top != filepath.Dir(top); top = filepath.Dir(top) {
		dotGit := filepath.Join(top, ".git")
		info, err := os.Stat(dotGit)
		if err != nil {
			continue
		}
		if info.IsDir() {
			return top, dotGit
		}
		// A .git file counts as a worktree's only if the repository lists it.
		own := readPointer(dotGit)
		shared := readPointer(filepath.Join(own, "commondir"))
		if shared != "" && slices.ContainsFunc(worktrees(shared), func(w string) bool { return sameFile(w, top) }) {
			return top, shared
		}
		return top, dotGit
	}
	return "", ""
}

// worktrees returns the linked worktrees of a repository that point back at it.
func worktrees(gitDir string) (tops []string) {
	entries, _ := os.ReadDir(filepath.Join(gitDir, "worktrees")) // most have none
	for _, entry := range entries {
		own := filepath.Join(gitDir, "worktrees", entry.Name())
		dotGit := readPointer(filepath.Join(own, "gitdir"))
		if filepath.Base(dotGit) == ".git" && sameFile(readPointer(dotGit), own) {
			tops = append(tops, filepath.Dir(dotGit))
		}
	}
	return tops
}

// readPointer returns the path that one of git's one-line files holds, or "".
func readPointer(file string) string {
	text, _ := readSmallFile(file)
	target := strings.TrimSpace(strings.TrimPrefix(text, "gitdir:"))
	if target == "" {
		return ""
	}
	return absolute(filepath.Dir(file), target)
}

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// readSmallFile returns the text of a plain file of at most 1 MiB. A pipe would hold the hook up.
func readSmallFile(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return "", errors.ErrUnsupported
	}
	data, err := os.ReadFile(path)
	return string(bom.Trim(data)), err
}
