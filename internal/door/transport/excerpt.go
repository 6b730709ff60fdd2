package transport

import (
	"github.com/guardian/guardian/internal/decide/loss"
)

// An excerpt keeps the two ends of what is written to it, for [guardian.Guardian.Unreadable].
type excerpt struct{ ends []byte }

func (e *excerpt) Write(data []byte) (int, error) {
	const end = loss.ExcerptBytes
	head := min(max(end-len(e.ends), 0), len(data))
	e.ends = append(e.ends, data[:head]...)
	e.ends = append(e.ends, data[max(head, len(data)-end):]...)
	if len(e.ends) > 2*end {
		e.ends = append(e.ends[:end], e.ends[len(e.ends)-end:]...)
	}
	return len(data), nil
}
