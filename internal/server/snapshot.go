package server

import (
	"crypto/sha256"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/guardian/guardian/internal/text/yamlfile"
)

// A snapshot is the state of some files at one time, by path.
type snapshot map[string]fileState

type fileState struct {
	info      os.FileInfo
	sum       [sha256.Size]byte // of its contents; zero if it is unreadable
	hasWriter bool
}

// takeSnapshot reads each source that is a file, and the YAML files in each that is a folder.
func takeSnapshot(sources []string) snapshot {
	s := snapshot{}
	for _, source := range sources {
		paths, _ := yamlfile.Under(source)
		for _, path := range append(slices.DeleteFunc(paths, yamlfile.IsTest), source) {
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				s[path] = readState(path, info)
			}
		}
	}
	return s
}

func readState(path string, info os.FileInfo) fileState {
	file, err := os.Open(path)
	if err != nil {
		return fileState{info: info}
	}
	defer file.Close()
	// In this order, a writer that ends in between has left all that it wrote.
	writing := hasWriter(file)
	data, _ := io.ReadAll(file) // what is cut short differs from the next reading
	return fileState{info, sha256.Sum256(data), writing}
}

// equal reports whether both have the same files with the same contents.
func (s snapshot) equal(other snapshot) bool {
	return maps.EqualFunc(s, other, func(a, b fileState) bool { return a.sum == b.sum })
}

// beingWritten reports whether a file that has changed since an earlier snapshot is
// still open for writing.
func (s snapshot) beingWritten(earlier snapshot) bool {
	for path, now := range s {
		if now.hasWriter && now.sum != earlier[path].sum {
			return true
		}
	}
	return false
}

// swapped reports whether each file of an earlier snapshot is as it was, or has had
// another file moved over it. That is how careful tools save, and it leaves no half file.
func (s snapshot) swapped(earlier snapshot) bool {
	for path, before := range earlier {
		now, exists := s[path]
		if !exists || now.sum != before.sum && os.SameFile(now.info, before.info) {
			return false
		}
	}
	return true
}
