// Package bom removes the byte order marks that some editors and shells put at
// the start of UTF-8 text.
package bom

import "bytes"

// Trim returns data without its leading byte order marks. There can be several,
// because a tool that does not know the mark keeps it and adds its own. No other
// byte changes, so a caller that must refuse a mark can compare the lengths.
func Trim(data []byte) []byte { return bytes.TrimLeft(data, "\uFEFF") }
