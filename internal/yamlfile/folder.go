package yamlfile

import (
	"os"
	"path/filepath"
	"strings"
)

// Under lists the .yaml and .yml files in a folder and below it. It follows
// links, and leaves out hidden names: editors keep their drafts there, and
// Kubernetes a second copy of each file.
func Under(folder string) ([]string, error) {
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
			below, err := Under(path)
			if err != nil {
				return nil, err
			}
			paths = append(paths, below...)
		} else if extension := strings.ToLower(filepath.Ext(path)); extension == ".yaml" || extension == ".yml" {
			paths = append(paths, path)
		}
	}
	return paths, nil
}
