//go:build !unix

package sqlite

import (
	"os"
	"time"
)

// changeTime returns when a file was last written, or the zero time.
func changeTime(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
