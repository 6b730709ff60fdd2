//go:build unix

package sqlite

import (
	"time"

	"golang.org/x/sys/unix"
)

// changeTime returns when a file was last written or put at its path, or the zero time.
func changeTime(path string) time.Time {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return time.Time{}
	}
	return time.Unix(stat.Ctim.Unix())
}
