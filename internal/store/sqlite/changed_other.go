//go:build !unix

package sqlite

import "time"

// changeTime returns the present, since this system does not say when a file was put at its path.
func changeTime(string) time.Time { return time.Now() }
