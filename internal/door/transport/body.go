package transport

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/guardian/guardian/internal/admission"
	"github.com/guardian/guardian/internal/decide/loss"
)

// A body is the part of an HTTP request that a client may be slow to send.
type body struct {
	io.Reader
	length      int64 // It is -1 if the client has declared none.
	setDeadline func(time.Time) error
}

// read reads up to size bytes, in portions that double. The first portion is not charged to
// the budget, since the limit on connections bounds those. The caller releases what was
// reserved, even after an error.
func (b *body) read(ctx context.Context, size int, budget *budget) (data []byte, reserved int, err error) {
	data, err = b.fill(make([]byte, 0, min(size, admission.SmallMessage)))
	giveUp := time.Now().Add(memoryWait)
	for err == nil && len(data) < size {
		next := min(size, max(2*len(data), 64<<10))
		if err := budget.grow(ctx, giveUp, reserved, next, size); err != nil {
			return data, reserved, err
		}
		data, reserved = append(make([]byte, 0, next), data...), next
		budget.cutOffIfSlow(b.setDeadline, func() { data, err = b.fill(data) })
	}
	if errors.Is(err, io.EOF) && int64(len(data)) >= b.length {
		err = nil
	}
	return data, reserved, err
}

// fill reads into the spare capacity of buffer. Unlike io.ReadFull, it tells a body that
// ends from one that is cut short.
func (b *body) fill(buffer []byte) (_ []byte, err error) {
	for err == nil && len(buffer) < cap(buffer) {
		var n int
		n, err = b.Read(buffer[len(buffer):cap(buffer)])
		buffer = buffer[:len(buffer)+n]
	}
	return buffer, err
}

// drain reads for a moment what a client is still sending. Most clients read no answer
// until they have sent everything, and the end of a message may say whose step is lost.
func (b *body) drain(to *excerpt) {
	if b.setDeadline(time.Now().Add(2*time.Second)) == nil {
		_, _ = io.CopyN(to, b, 256<<20)
	}
}

// An excerpt keeps the two ends of what is written to it, for Guardian.Unreadable.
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
