package mcpproxy

import (
	"context"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// outputGrace is how long the children of a server that has ended may keep its output open.
const outputGrace = 5 * time.Second

// Run starts the server, relays between it and this process's standard streams,
// and returns its exit code. Signals go to the server, which decides when to end.
func Run(ctx context.Context, config Config) (code int, err error) {
	cmd := exec.Command(config.Command[0], config.Command[1:]...)
	cmd.Env = slices.DeleteFunc(cmd.Environ(), isGuardianVariable)
	fromServer, output := io.Pipe()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = output, os.Stderr, outputGrace
	toServer, err := cmd.StdinPipe()
	if err != nil {
		return 0, err
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer close(signals)
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() {
		for s := range signals {
			_ = cmd.Process.Signal(s) // fails only if it has ended
		}
	}()
	go func() {
		_ = cmd.Wait() // its state says how it ended
		output.Close()
	}()
	serve(context.WithoutCancel(ctx), config, os.Stdin, os.Stdout, fromServer, toServer)
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

// isGuardianVariable reports whether a variable is Guardian's. With those a server could
// sign steps or approve its own tools.
func isGuardianVariable(variable string) bool {
	variable = strings.ToUpper(variable)
	return strings.HasPrefix(variable, "ACS_") || strings.HasPrefix(variable, "GUARDIAN_")
}

var (
	launcher = regexp.MustCompile(`^(npx|npm|pnpm|yarn|bunx?|deno|node|uvx?|pipx|python[\d.]*|go|java|` +
		`dotnet|docker|podman|env|sh|bash|run|exec|dlx|tool)(\.exe|\.cmd)?$`)
	flagsWithValue = []string{"-e", "--env", "-v", "--volume", "--mount", "--name", "--directory", "--with"}
	version        = regexp.MustCompile(`(.)(@|==|:)[^@:/\\]*$`)
)

// NameOf guesses the name of a server from its command: the first word that is no
// launcher, flag or variable, without a version. A new version is then a change
// to the server, and not another server.
func NameOf(command []string) string {
	for i, word := range command {
		isValue := i > 0 && slices.Contains(flagsWithValue, command[i-1])
		name := version.ReplaceAllString(word, "$1")
		isSetting := isValue || strings.HasPrefix(name, "-") || strings.Contains(name, "=")
		if name != "" && !isSetting && !launcher.MatchString(filepath.Base(word)) {
			return name
		}
	}
	return command[0]
}
