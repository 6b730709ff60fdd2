package transport

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/guardian/guardian/internal/admission"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/pkg/acs"
)

// steps answers the messages that are posted to a Guardian.
type steps struct {
	guardian *guardian.Guardian
	rooms    *rooms
}

func newSteps(g *guardian.Guardian) *steps { return &steps{g, newRooms(g.MaxMemory(), g.MaxBytes())} }

// A post is a request whose head has been read.
type post struct {
	length      int64
	traceparent string
	body        io.Reader
	secure      bool

	conn      *conn // nil if it came through no Listener
	deadlines interface {
		SetReadDeadline(time.Time) error
		SetWriteDeadline(time.Time) error
	}
}

// serve hands the answer to write. When ctx ends, the client has gone.
func (s *steps) serve(ctx context.Context, p *post, write func(status int, answer []byte)) {
	status, answer := s.answer(ctx, p)
	if len(answer) <= smallBody {
		write(status, answer)
		return
	}
	// The answer exists already, so it takes its room even if there is none.
	room := s.rooms.of(len(answer))
	room.used.Add(int64(len(answer)))
	defer room.used.Add(-int64(len(answer)))
	room.hurry(p.deadlines.SetWriteDeadline, func() { write(status, answer) })
}

func (s *steps) answer(connected context.Context, p *post) (status int, answer []byte) {
	// A client that hangs up must not cut a commit short.
	ctx, cancel := context.WithTimeout(context.Background(), guardian.Deadline)
	defer cancel()

	most := s.guardian.MaxBytes()
	if p.length > int64(most) {
		return s.refuse(ctx, p, new(excerpt), errTooLarge)
	}
	size := int(p.length)
	if size < 0 {
		size = most + 1 // enough to see that it is too large
	}
	room := s.rooms.of(size)
	body, held, err := p.read(connected, size, room)
	if err == nil && len(body) > most {
		err = errTooLarge
	}
	if err != nil {
		begun := new(excerpt)
		_, _ = begun.Write(body)
		room.used.Add(-held)
		return s.refuse(ctx, p, begun, err)
	}
	if held > 0 {
		defer room.used.Add(-held)
	}

	p.conn.setDeciding(true)
	defer p.conn.setDeciding(false)
	if p.secure {
		ctx = guardian.Via(ctx, "https")
	}
	return http.StatusOK, s.guardian.Handle(guardian.Traced(ctx, p.traceparent), body)
}

var errTooLarge = errors.New("too large")

// refuse answers a request whose body was not read, beyond what is in seen.
func (s *steps) refuse(ctx context.Context, p *post, seen *excerpt, cause error) (status int, answer []byte) {
	status = http.StatusOK
	refusal := acs.Errorf(acs.CodeInvalidRequest, "body_incomplete", "the body came too slowly, or was cut short; send it again")
	switch {
	case errors.Is(cause, errTooLarge):
		p.discard(seen)
		status, refusal = http.StatusRequestEntityTooLarge, s.guardian.TooLarge()
	case errors.Is(cause, errNoRoom):
		p.discard(seen)
		refusal = admission.Overloaded()
	}
	return status, s.guardian.Unreadable(ctx, refusal, seen.ends)
}

// read reads up to size bytes of the body, in portions that double. The caller
// gives back the room that is held, even after an error.
func (p *post) read(ctx context.Context, size int, room *room) (body []byte, held int64, err error) {
	body, err = fill(make([]byte, 0, min(size, smallBody)), p.body)
	if err == nil && len(body) < size {
		body, held, err = p.readMore(ctx, body, size, room)
	}
	if errors.Is(err, io.EOF) && int64(len(body)) >= p.length {
		err = nil
	}
	return body, held, err
}

func (p *post) readMore(ctx context.Context, body []byte, size int, room *room) (_ []byte, held int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, roomWait)
	defer cancel()
	for err == nil && len(body) < size {
		next := min(size, max(2*len(body), 64<<10))
		if err = room.take(ctx, next-int(held), size-int(held), held == 0); err == nil {
			body, held = append(make([]byte, 0, next), body...), int64(next)
			room.hurry(p.deadlines.SetReadDeadline, func() { body, err = fill(body, p.body) })
		}
	}
	return body, held, err
}

// fill reads into the spare capacity of buffer. Unlike io.ReadFull, it tells a
// body that ends from one that is cut short.
func fill(buffer []byte, from io.Reader) (_ []byte, err error) {
	for err == nil && len(buffer) < cap(buffer) {
		var n int
		n, err = from.Read(buffer[len(buffer):cap(buffer)])
		buffer = buffer[:len(buffer)+n]
	}
	return buffer, err
}

// discard reads for a moment what a client is still sending. Most clients read
// no answer until they have sent everything, and the ends say whose step is lost.
func (p *post) discard(seen *excerpt) {
	if p.deadlines.SetReadDeadline(time.Now().Add(2*time.Second)) == nil {
		_, _ = io.CopyN(seen, p.body, 256<<20)
	}
}
