package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestMain(m *testing.M) { redistest.Main(m) }

const createToken = "let-me-create"

type environment map[string]string

func (e environment) get(name string) string { return e[name] }

func onRedis(addr string) environment { return environment{"REDIS_CONN_STRING": "redis://" + addr} }

// onBoth runs test with the settings for the in-memory server and for a real one.
func onBoth(t *testing.T, test func(t *testing.T, env environment)) {
	t.Run("memory", func(t *testing.T) { test(t, environment{}) })
	t.Run("redis", func(t *testing.T) { test(t, onRedis(redisproc.New(t).Addr)) })
}

// service is the whole program, running on a loopback port.
type service struct {
	t       *testing.T
	addr    string
	printed string // before it began to listen
	client  *http.Client
	stop    func() error
}

func start(t *testing.T, env environment) *service {
	t.Helper()
	all := environment{"AXUM_HOST_STRING": "127.0.0.1:0", "CREATE_TOKEN": createToken}
	maps.Copy(all, env)

	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	output, out := io.Pipe()
	done := make(chan error, 1)
	go func() {
		done <- run(ctx, all.get, out)
		_ = out.Close()
	}()
	s := &service{t: t, client: &http.Client{
		Transport:     &http.Transport{},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	s.stop = sync.OnceValue(func() error {
		s.client.CloseIdleConnections()
		cancel()
		return <-done
	})
	t.Cleanup(func() { assert.NoError(t, s.stop()) })

	for lines := bufio.NewScanner(output); lines.Scan(); {
		if addr, ok := strings.CutPrefix(lines.Text(), "listening on http://"); ok {
			s.addr = addr
			return s
		}
		s.printed += lines.Text() + "\n"
	}
	t.Fatal("the service did not start")
	return nil
}

// answer is a status and a body, as in `404 "board not found"`.
type answer = string

// exchange makes a request. It may be called from any goroutine.
func (s *service) exchange(method, target, body string, header http.Header) (answer, http.Header) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.addr+target, strings.NewReader(body))
	if err != nil {
		return err.Error(), nil
	}
	maps.Copy(request.Header, header)
	response, err := s.client.Do(request)
	if err != nil {
		return err.Error(), nil
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return err.Error(), nil
	}
	return strings.TrimSpace(fmt.Sprintf("%d %s", response.StatusCode, text)), response.Header
}

func (s *service) send(method, target, token, body string) answer {
	header := http.Header{}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	got, _ := s.exchange(method, target, body, header)
	return got
}

func (s *service) get(target string) answer { return s.send(http.MethodGet, target, "", "") }

func (s *service) tryCreate(name, order string) answer {
	return s.send(http.MethodPost, "/board/", createToken, `{"name":"`+name+`","order":"`+order+`"}`)
}

// create returns the new board's token.
func (s *service) create(name, order string) string {
	s.t.Helper()
	return tokenIn(s.t, s.tryCreate(name, order))
}

func (s *service) put(token, board, player, score string) answer {
	return s.send(http.MethodPut, scoreOf(board, player), token, score)
}

func scoreOf(board, player string) string {
	return "/score/?" + url.Values{"board": {board}, "player": {player}}.Encode()
}

func tokenIn(t *testing.T, got answer) (token string) {
	t.Helper()
	require.Regexp(t, `^201 "[A-Za-z0-9_-]{22,}"$`, got)
	require.NoError(t, json.Unmarshal([]byte(strings.TrimPrefix(got, "201 ")), &token))
	return token
}
