package transport

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/text/bom"
	"github.com/guardian/guardian/pkg/acs"
)

// readAhead is how many messages may wait while one is being answered.
const readAhead = 8

// Stdio answers messages with Content-Length framing, in order, until in ends
// or ctx does. It returns once those that it has read are answered.
func Stdio(ctx context.Context, g *guardian.Guardian, in io.Reader, out io.Writer) error {
	stream := &frameStream{guardian: g, in: bufio.NewReader(in), out: out, frames: make(chan frame, readAhead), closed: make(chan struct{})}
	conn := jsonrpc2.NewConn(context.WithoutCancel(ctx), stream, stream, jsonrpc2.SetLogger(silent{}))
	defer conn.Close()

	answer := func(f frame) error {
		if errors.Is(f.end, io.EOF) {
			return f.end
		}
		return errors.Join(stream.WriteObject(f.answer(ctx, g)), f.end)
	}
	var err error
	for err == nil && ctx.Err() == nil {
		select {
		case f := <-stream.frames:
			err = answer(f)
		case <-ctx.Done():
		}
	}
	// Only those that wait now, or a client that keeps sending keeps us running.
	for waiting := len(stream.frames); err == nil && waiting > 0; waiting-- {
		err = answer(<-stream.frames)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// A frame is a message, or the reason why there is none.
type frame struct {
	body    []byte // or its ends, if it is refused
	arrived time.Time
	refusal *acs.Error
	end     error // nothing can be read after it
}

func (f frame) answer(ctx context.Context, g *guardian.Guardian) json.RawMessage {
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), f.arrived.Add(guardian.Deadline))
	defer cancel()
	if f.refusal != nil {
		return g.Unreadable(ctx, f.refusal, f.body)
	}
	return g.Handle(guardian.Via(ctx, "stdio"), f.body)
}

// A frameStream is the jsonrpc2.ObjectStream, and the Handler, of a connection.
//
// The library must not see the messages: it would rewrite signed bytes, and
// hang up on a batch or on bad JSON. It is shown a notification for each frame
// instead, and the frame itself passes from ReadObject to Handle, which its
// read loop calls in turn.
type frameStream struct {
	guardian *guardian.Guardian
	in       *bufio.Reader
	out      io.Writer
	last     frame
	frames   chan frame
	closed   chan struct{}
}

func (s *frameStream) ReadObject(v any) error {
	if s.last.end != nil {
		return io.EOF
	}
	s.last = s.read()
	return json.Unmarshal([]byte(`{"jsonrpc":"2.0","method":"frame"}`), v)
}

func (s *frameStream) Handle(context.Context, *jsonrpc2.Conn, *jsonrpc2.Request) {
	select {
	case s.frames <- s.last:
	case <-s.closed:
	}
}

func (s *frameStream) WriteObject(v any) error {
	body, _ := v.(json.RawMessage)
	_, err := fmt.Fprintf(s.out, "Content-Length: %d\r\n\r\n%s", len(body), body)
	return err
}

func (s *frameStream) Close() error {
	close(s.closed)
	return nil
}

func (s *frameStream) read() (f frame) {
	size, err := s.readHeader()
	switch {
	case errors.Is(err, io.EOF):
		return frame{end: err}
	case err != nil:
	case size > int64(s.guardian.MaxBytes()):
		f.refusal = s.guardian.TooLarge()
		var seen excerpt
		_, err = io.CopyN(&seen, s.in, size)
		f.body = seen.ends
	default:
		f.body = make([]byte, size)
		_, err = io.ReadFull(s.in, f.body)
	}
	if err != nil {
		// With the framing lost, the next message cannot be found.
		f.end = errFraming
		if f.refusal == nil {
			f.refusal = acs.Errorf(acs.CodeInvalidRequest, "bad_framing", "%v", errFraming)
		}
	}
	f.arrived = time.Now()
	return f
}

var errFraming = errors.New("each message on standard input must be `Content-Length: N`, a blank line, and N bytes")

// readHeader returns io.EOF only between messages.
func (s *frameStream) readHeader() (size int64, err error) {
	const maxLines = 32
	size = -1
	for lines := 0; lines < maxLines; {
		raw, err := s.in.ReadSlice('\n')
		line := strings.TrimSpace(string(bom.Trim(raw)))
		name, value, isHeader := strings.Cut(line, ":")
		switch {
		case errors.Is(err, io.EOF) && lines == 0 && line == "":
			return 0, io.EOF
		case err != nil:
			return 0, errFraming
		case line == "" && lines == 0:
			continue
		case line == "" && size >= 0:
			return size, nil
		case !isHeader || strings.ContainsAny(name, "{["):
			return 0, errFraming
		case strings.EqualFold(name, "Content-Length"):
			n, err := strconv.ParseUint(strings.TrimSpace(value), 10, 63)
			if err != nil || size >= 0 {
				return 0, errFraming
			}
			size = int64(n)
		}
		lines++
	}
	return 0, errFraming
}

type silent struct{}

func (silent) Printf(string, ...any) {}
