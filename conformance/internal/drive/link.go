package drive

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"strconv"
	"sync"
	"time"
)

// maxAnswer is the size of the largest answer that is read, in bytes.
const maxAnswer = 8 << 20

var errTooLarge = fmt.Errorf("the answer is over %d MiB", maxAnswer>>20)

// A Link carries a message to a Guardian and its answer back. It is safe for
// concurrent use.
type Link interface {
	// Transport returns its ACS name.
	Transport() string
	Send(ctx context.Context, message []byte) (status int, answer []byte, err error)
}

// HTTP is a link to a URL. It follows no redirect.
type HTTP struct {
	URL *url.URL
	Via http.RoundTripper // nil for the default
}

// Transport implements [Link].
func (h HTTP) Transport() string { return h.URL.Scheme }

// Send implements [Link].
func (h HTTP) Send(ctx context.Context, message []byte) (int, []byte, error) {
	return h.do(ctx, http.MethodPost, h.URL, message)
}

// Keys returns the document in which, by convention, a Guardian publishes its keys.
func (h HTTP) Keys(ctx context.Context) ([]byte, error) {
	_, body, err := h.do(ctx, http.MethodGet, h.URL.ResolveReference(&url.URL{Path: "keys"}), nil)
	return body, err
}

func (h HTTP) do(ctx context.Context, method string, to *url.URL, body []byte) (int, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, to.String(), bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client := http.Client{Transport: h.Via, CheckRedirect: stay}
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, errors.Unwrap(err) // without the URL, which may hold a token
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	if len(answer) > maxAnswer {
		return response.StatusCode, nil, errTooLarge
	}
	return response.StatusCode, answer, err
}

// Stdio is a link to a command, with Content-Length framing. The command is
// started when it is first needed, and again after it has failed or been stopped.
type Stdio struct {
	Command []string

	mu      sync.Mutex // held for a whole exchange
	process *process
}

type process struct {
	cmd   *exec.Cmd
	kill  context.CancelFunc
	in    io.WriteCloser
	out   io.ReadCloser
	lines *bufio.Reader // of out
	log   tail          // of standard error; read only after cmd.Wait
}

// Transport implements [Link].
func (s *Stdio) Transport() string { return "stdio" }

// Send implements [Link].
func (s *Stdio) Send(ctx context.Context, message []byte) (_ int, answer []byte, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process == nil {
		if s.process, err = start(s.Command); err != nil {
			return 0, nil, err
		}
	}
	p := s.process
	// Closing the pipes ends an exchange that is stuck.
	inTime := context.AfterFunc(ctx, func() { _, _ = p.in.Close(), p.out.Close() })
	answer, err = p.exchange(message)
	if inTime() && err == nil {
		return 0, answer, nil
	}
	err = cmp.Or(ctx.Err(), err)

	// A late answer would be taken for that of the next message.
	s.process = nil
	p.stop(time.Second)
	if len(p.log) > 0 {
		err = fmt.Errorf("%w; the command's last words: %s", err, bytes.TrimSpace(p.log))
	}
	return 0, nil, err
}

// Stop ends the command, if it is running.
func (s *Stdio) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil {
		s.process.stop(10 * time.Second)
		s.process = nil
	}
}

func start(command []string) (*process, error) {
	ctx, kill := context.WithCancel(context.Background())
	p := &process{cmd: exec.CommandContext(ctx, command[0], command[1:]...), kill: kill}
	p.cmd.Stderr, p.cmd.WaitDelay = &p.log, time.Second
	in, errIn := p.cmd.StdinPipe()
	out, errOut := p.cmd.StdoutPipe()
	if err := cmp.Or(errIn, errOut, p.cmd.Start()); err != nil {
		kill()
		return nil, err
	}
	p.in, p.out, p.lines = in, out, bufio.NewReader(out)
	return p, nil
}

// stop closes the command's input, and kills it if that does not end it in time.
func (p *process) stop(patience time.Duration) {
	defer p.kill()
	defer time.AfterFunc(patience, p.kill).Stop()
	_ = p.in.Close()
	_ = p.cmd.Wait() // the standard says nothing of exit codes
}

func (p *process) exchange(message []byte) ([]byte, error) {
	if _, err := fmt.Fprintf(p.in, "Content-Length: %d\r\n\r\n%s", len(message), message); err != nil {
		return nil, errEnded
	}
	size := -1
	for range 32 { // lines of a header
		line, err := p.lines.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, errEnded
		}
		line = bytes.TrimSpace(line)
		name, value, isHeader := bytes.Cut(line, []byte(":"))
		switch {
		case len(line) == 0 && size > maxAnswer:
			return nil, errTooLarge
		case len(line) == 0 && size >= 0:
			answer := make([]byte, size)
			_, err := io.ReadFull(p.lines, answer)
			return answer, err
		case len(line) == 0:
		case !isHeader || line[0] == '{' || line[0] == '[':
			return nil, errFraming
		case bytes.EqualFold(name, []byte("Content-Length")):
			if size, err = strconv.Atoi(string(bytes.TrimSpace(value))); err != nil {
				return nil, errFraming
			}
		}
	}
	return nil, errFraming
}

var (
	errEnded   = errors.New("the command has ended")
	errFraming = errors.New("the command's output is not `Content-Length: N`, a blank line, and N bytes")
)

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	const kept = 512
	*t = append(*t, data...)
	*t = (*t)[max(len(*t)-kept, 0):]
	return len(data), nil
}
