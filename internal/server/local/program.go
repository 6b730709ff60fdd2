package local

import (
	"cmp"
	"os"
	"sync"

	"golang.org/x/mod/semver"
)

// Version is the version of this program. The main package sets it.
var Version string

// A Program tells one build of Guardian from another.
type Program struct {
	Path     string `json:"path"`
	Version  string `json:"version"`
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"` // Modified is in nanoseconds since 1970.
}

// thisProgram describes this program's file as it was when first asked.
var thisProgram = sync.OnceValue(func() Program {
	path, _ := os.Executable() // Without a path, a start fails and says so.
	return programAt(path, Version)
})

func programAt(path, version string) Program {
	p := Program{Path: path, Version: version}
	if info, err := os.Stat(path); err == nil {
		p.Size, p.Modified = info.Size(), info.ModTime().UnixNano()
	}
	return p
}

// replaces reports whether a server that runs old should give way to p: either old's file has
// been replaced or removed, or p is later. No two installed programs each replace the other.
func (p Program) replaces(old Program) bool {
	if programAt(old.Path, old.Version) != old {
		return true
	}
	return cmp.Or(semver.Compare(p.Version, old.Version), cmp.Compare(p.Modified, old.Modified)) > 0
}
