package hook

import (
	"bufio"
	"bytes"
	"io"
	"iter"
	"os"
	"slices"

	"github.com/guardian/guardian/pkg/acs"
)

// A transcript is the path of the file in which a host keeps a conversation, as
// lines of JSON. The host may write it late or not at all, so what the hook does
// not find there it must count as unread.
type transcript string

// size returns the offset at which the host will write its next row.
func (t transcript) size() int64 {
	info, err := os.Stat(string(t))
	if err != nil {
		return 0
	}
	return info.Size()
}

// rows yields the rows from an offset on that contain one of the words, each
// with the offset of its end.
func (t transcript) rows(offset int64, words ...string) iter.Seq2[acs.Document, int64] {
	return func(yield func(acs.Document, int64) bool) {
		length := t.size() - offset
		if length <= 0 {
			return
		}
		file, err := os.Open(string(t))
		if err != nil {
			return
		}
		defer file.Close()
		lines := bufio.NewReader(io.NewSectionReader(file, offset, length))
		for err == nil {
			var line []byte
			line, err = lines.ReadBytes('\n')
			offset += int64(len(line))
			holds := func(word string) bool { return bytes.Contains(line, []byte(word)) }
			if !slices.ContainsFunc(words, holds) {
				continue
			}
			row, unreadable := acs.ReadDocument(line)
			if unreadable == nil && !yield(row, offset) {
				return
			}
		}
	}
}
