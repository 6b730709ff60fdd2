package yamlfile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Under lists the .yaml and .yml files in a folder and below it. It follows
// links, and leaves out hidden names: editors keep their drafts there, and
// Kubernetes a second copy of each file.
func Under(folder string) ([]string, error) { return under(folder, nil) }

func under(folder string, above []os.FileInfo) ([]string, error) {
	self, err := os.Stat(folder)
	if err != nil || slices.ContainsFunc(above, func(other os.FileInfo) bool { return os.SameFile(self, other) }) {
		return nil, err // a link that leads back up adds nothing
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			below, err := under(path, append(above, self))
			if err != nil {
				return nil, err
			}
			paths = append(paths, below...)
		} else if slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(path))) {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// IsTest reports whether a file holds a policy's tests, not a policy.
func IsTest(path string) bool {
	return strings.HasSuffix(strings.ToLower(strings.TrimSuffix(path, filepath.Ext(path))), "_test")
}
