package install

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/door/host/hook"
)

// LocalDataDirs returns the data folders whose local Guardian the file's hooks start.
func (f File) LocalDataDirs() (dirs []string) {
	_, settings, _ := f.read() // A file that cannot be read has no hooks.
	for _, words := range f.inspect(new(Report), settings, map[string]int{}) {
		if dir := localDataDir(words); dir != "" && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// HostsOf returns the hosts that use a data folder's local Guardian, by the hooks of this
// user and of the project at dir.
func HostsOf(dataDir, dir string) (names []string) {
	usesIt := func(f File) bool { return slices.Contains(f.LocalDataDirs(), dataDir) }
	for _, h := range hook.Hosts {
		if slices.ContainsFunc(files(h, dir), usesIt) {
			names = append(names, h.Name)
		}
	}
	return names
}

// localDataDir returns the data folder in a hook's command line, or "" if the line has a URL.
func localDataDir(words []string) string {
	dir := flagValue(words, "--data-dir")
	if flagValue(words, "--url") != "" || !filepath.IsAbs(dir) {
		return ""
	}
	return filepath.Clean(dir)
}

func flagValue(words []string, flag string) string {
	for i, word := range words {
		if word == flag && i+1 < len(words) {
			return words[i+1]
		}
		if value, ok := strings.CutPrefix(word, flag+"="); ok {
			return value
		}
	}
	return ""
}
