//go:build !linux

package server

import "os"

// hasWriter reports whether a process is known to have the file open for writing.
// Only Linux can tell.
func hasWriter(*os.File) bool { return false }
