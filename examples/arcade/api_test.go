package main

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/redistest"
)

func TestABoardKeepsEachPlayersBest(t *testing.T) {
	onBoth(t, func(t *testing.T, env environment) {
		s := start(t, env)
		assert.Equal(t, "204", s.get("/"))
		assert.Equal(t, "204", s.send(http.MethodPost, "/", "", ""))

		points := s.create("points", "Descending")
		assert.Equal(t, `200 []`, s.get("/board/?board=points"))
		assert.Equal(t, `201 {"score":1234.56,"rank":0}`, s.put(points, "points", "amy", "1234.56"))
		assert.Equal(t, `201 {"score":0,"rank":1}`, s.put(points, "points", "bob", "0"))
		assert.Equal(t, `200 {"score":1234.56,"rank":0}`, s.put(points, "points", "amy", "7"))
		assert.Equal(t, `200 {"score":1234.56,"rank":0}`, s.put(points, "points", "amy", "1234.56"))
		assert.Equal(t, `201 {"score":1e+300,"rank":0}`, s.put(points, "points", "bob", " 1e300\n"))
		assert.Equal(t, `200 {"score":1234.56,"rank":1}`, s.get(scoreOf("points", "amy")))

		laps := s.create("laps", "Ascending")
		assert.Equal(t, `201 {"score":61.5,"rank":0}`, s.put(laps, "laps", "amy", "61.5"))
		assert.Equal(t, `201 {"score":59,"rank":0}`, s.put(laps, "laps", "bob", "59"))
		assert.Equal(t, `200 {"score":61.5,"rank":1}`, s.put(laps, "laps", "amy", "70"))
		assert.Equal(t, `201 {"score":-1,"rank":0}`, s.put(laps, "laps", "amy", "-1"))
		assert.Equal(t, `200 [{"name":"amy","score":-1},{"name":"bob","score":59}]`, s.get("/board/?board=laps"))
	})
}

func TestAPageHasSizeRowsAndTiesGoToTheEarliest(t *testing.T) {
	onBoth(t, func(t *testing.T, env environment) {
		s := start(t, env)
		token := s.create("b", "Descending")
		var rows []string
		for rank, player := range strings.Split("mzaybxcwdveu", "") {
			require.Equal(t, fmt.Sprintf(`201 {"score":5,"rank":%d}`, rank), s.put(token, "b", player, "5"))
			rows = append(rows, `{"name":"`+player+`","score":5}`)
		}
		for query, want := range map[string][]string{
			"":                            rows[:10],
			"&offset=0&size=2":            rows[:2],
			"&offset=2&size=3":            rows[2:5],
			"&offset=11&size=500":         rows[11:],
			"&offset=12&size=1":           nil,
			"&offset=3&size=0":            nil,
			"&offset=4294967295&size=500": nil,
		} {
			assert.Equal(t, "200 ["+strings.Join(want, ",")+"]", s.get("/board/?board=b"+query), query)
		}
	})
}

func TestNamesAreFolded(t *testing.T) {
	onBoth(t, func(t *testing.T, env environment) {
		s := start(t, env)
		token := s.create("My Board!", "Ascending")
		assert.Equal(t, `409 "the board exists already"`, s.tryCreate("my_board?", "Descending"))

		var rows []string
		for i, name := range []struct{ given, folded string }{
			{"Amy  O'Neil-2", "amy--o-neil-2"},
			{"ZOE\u0308", "zo\u00eb"},
			{"Zoé", "zoé"},
			{"J\u030c", "\u01f0"},
			{"ИВАН", "иван"},
			{"玩家", "玩家"},
			{"हिन्दी३", "हिन्दी३"},
			{"<b>{a}:\x00\n\u202e🎮", "-b--a------"},
			{strings.Repeat("X", 200), strings.Repeat("x", 200)},
		} {
			want := fmt.Sprintf(`{"score":%d,"rank":%[1]d}`, i)
			assert.Equal(t, "201 "+want, s.put(token, "MY BOARD.", name.given, strconv.Itoa(i)))
			assert.Equal(t, "200 "+want, s.get(scoreOf("my-board-", name.folded)))
			rows = append(rows, fmt.Sprintf(`{"name":"%s","score":%d}`, name.folded, i))
		}
		assert.Equal(t, "200 ["+strings.Join(rows, ",")+"]", s.get("/board/?board=my-board-"))

		longest := strings.Repeat("é", 100)
		assert.Equal(t, `201 {"score":1,"rank":0}`, s.put(s.create(longest, "Ascending"), longest, "amy", "1"))
	})
}

func TestWritesNeedTheRightToken(t *testing.T) {
	onBoth(t, func(t *testing.T, env environment) {
		s := start(t, env)
		token, other := s.create("b", "Descending"), s.create("other", "Descending")
		const creation = `{"name":"new","order":"Ascending"}`

		for _, malformed := range []string{"", "Bearer", token, "Basic " + token, "Bearer " + token + " x"} {
			for method, target := range map[string]string{http.MethodPost: "/board/", http.MethodPut: scoreOf("b", "amy")} {
				got, header := s.exchange(method, target, "1", http.Header{"Authorization": {malformed}})
				assert.Equal(t, `401 "an Authorization header with a Bearer token is required"`, got)
				assert.Equal(t, "Bearer", header.Get("WWW-Authenticate"))
			}
		}
		for _, wrong := range []string{other, createToken, token[1:], string(hashToken(token))} {
			assert.Equal(t, `403 "wrong token"`, s.put(wrong, "b", "amy", "1"))
		}
		assert.Equal(t, `403 "wrong token"`, s.send(http.MethodPost, "/board/", token, creation))
		assert.Equal(t, `200 []`, s.get("/board/?board=b"))
		assert.Equal(t, `404 "board not found"`, s.get("/board/?board=new"))

		got, _ := s.exchange(http.MethodPut, scoreOf("b", "amy"), "1", http.Header{"Authorization": {"bearer " + token}})
		assert.Equal(t, `201 {"score":1,"rank":0}`, got)
	})
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	const (
		notANumber  = `400 "the body must be a JSON number that fits a 64-bit float, but `
		notAnObject = `400 "the body must be a JSON object with a name and an order, but `
		badOffset   = `400 "offset must be a whole number from 0 to 4294967295"`
		badSize     = `400 "size must be a whole number from 0 to 500"`
		tooLarge    = `413 "the body is longer than 4096 bytes"`
	)
	onBoth(t, func(t *testing.T, env environment) {
		s := start(t, env)
		token := s.create("b", "Descending")
		for body, cause := range map[string]string{
			"":            "it is empty",
			"null":        "it is null",
			`"1"`:         "it is a JSON string",
			`{"score":1}`: "it is a JSON object",
			"1e999":       "it is a JSON number 1e999",
			"NaN":         "it is not JSON: invalid character 'N' looking for beginning of value",
			"61,5":        "it is not JSON: invalid character ',' after top-level value",
		} {
			assert.Equal(t, notANumber+cause+`"`, s.put(token, "b", "amy", body), body)
		}
		for body, want := range map[string]answer{
			`null`:                  notAnObject + `it is null"`,
			`{name:laps}`:           notAnObject + `it is not JSON: invalid character 'n' looking for beginning of object key string"`,
			`{"name":1}`:            notAnObject + `name is a JSON number"`,
			"{\"name\":\"\xff\"}":   notAnObject + `it is not UTF-8"`,
			`{"order":"Ascending"}`: `400 "name is required"`,
			`{"name":"new"}`:        `400 "order must be Ascending or Descending"`,
		} {
			assert.Equal(t, want, s.send(http.MethodPost, "/board/", createToken, body), body)
		}
		for target, want := range map[string]answer{
			"/board/":                              `400 "board is required"`,
			"/board/?board=b&size=501":             badSize,
			"/board/?board=b&size=-1":              badSize,
			"/board/?board=b&size=":                badSize,
			"/board/?board=b&offset=1.5":           badOffset,
			"/board/?board=b&offset=4294967296":    badOffset,
			"/board/?board=b&size=%zz":             `400 "the query is malformed: invalid URL escape \"%zz\""`,
			"/board/?board=new":                    `404 "board not found"`,
			"/score/?board=b":                      `400 "player is required"`,
			scoreOf("b", "\xff"):                   `400 "player is not UTF-8"`,
			scoreOf("b", strings.Repeat("x", 201)): `400 "player is longer than 200 bytes"`,
			scoreOf("b", "amy"):                    `404 "player not found"`,
			scoreOf("new", "amy"):                  `404 "board not found"`,
			"/board/b":                             `404 "no such route"`,
		} {
			assert.Equal(t, want, s.get(target), target)
		}
		assert.Equal(t, `404 "board not found"`, s.put(token, "new", "amy", "1"))
		assert.Equal(t, `405 "the method must be one of GET, HEAD, OPTIONS, PUT"`, s.send(http.MethodDelete, "/score/", "", ""))
		assert.Equal(t, tooLarge, s.tryCreate(strings.Repeat("x", 4096), "Ascending"))
		assert.Equal(t, tooLarge, s.put(token, "b", "amy", "1"+strings.Repeat(" ", 4096)))
		assert.Equal(t, `200 []`, s.get("/board/?board=b"))
		assert.Equal(t, `201 {"score":1,"rank":0}`, s.put(token, "b", "amy", "1"+strings.Repeat(" ", 4095)))
	})
}

func TestARequestWorksAsItWasSavedOrTyped(t *testing.T) {
	s := start(t, environment{})
	token := tokenIn(t, s.send(http.MethodPost, "/board", createToken, "\ufeff"+`{"name":"b","order":"Ascending"}`+"\r\n"))
	assert.Equal(t, `201 {"score":7,"rank":0}`, s.put(token, "b", "amy", "\ufeff7"))
	assert.Equal(t, `201 {"score":6,"rank":0}`, s.put(token, "b", "amy", "\xff\xfe6\x00"), "as Windows PowerShell saves it")
	assert.Equal(t, `201 {"score":5,"rank":0}`, s.send(http.MethodPut, "/score?board=b&player=amy", token, "5"))
}

func TestNoAnswerMayBeCached(t *testing.T) {
	s := start(t, environment{})
	s.create("b", "Ascending")
	for _, target := range []string{"/", "/board/?board=b", "/board/?board=none", "/nowhere"} {
		_, header := s.exchange(http.MethodGet, target, "", nil)
		assert.Equal(t, "no-store", header.Get("Cache-Control"), target)
	}
}

func TestOneOfRacingCreationsWins(t *testing.T) {
	onBoth(t, func(t *testing.T, env environment) {
		first := start(t, env)
		second := first
		if env["REDIS_CONN_STRING"] != "" {
			second = start(t, env)
		}
		for round := range 10 {
			name := strconv.Itoa(round)
			answers := make([]answer, 8)
			var racers sync.WaitGroup
			for i := range answers {
				racers.Go(func() { answers[i] = []*service{first, second}[i%2].tryCreate(name, "Descending") })
			}
			racers.Wait()
			won := slices.DeleteFunc(answers, func(got answer) bool { return got == `409 "the board exists already"` })
			require.Len(t, won, 1)
			assert.Equal(t, `201 {"score":1,"rank":0}`, first.put(tokenIn(t, won[0]), name, "amy", "1"))
			assert.Equal(t, `201 {"score":2,"rank":0}`, second.put(tokenIn(t, won[0]), name, "bob", "2"))
		}
	})
}

func TestBrowsersMayCallFromAnyOrigin(t *testing.T) {
	s := start(t, environment{})
	got, header := s.exchange(http.MethodOptions, "/score/", "", http.Header{
		"Origin": {"https://game.example"}, "Access-Control-Request-Method": {"PUT"},
	})
	assert.Equal(t, "204", got)
	assert.Equal(t, "*", header.Get("Access-Control-Allow-Origin"))
	assert.Equal(t, "GET, POST, PUT", header.Get("Access-Control-Allow-Methods"))
	assert.Equal(t, "Authorization, Content-Type, Idempotency-Key", header.Get("Access-Control-Allow-Headers"))

	_, header = s.exchange(http.MethodGet, "/board/?board=none", "", nil)
	assert.Equal(t, "*", header.Get("Access-Control-Allow-Origin"))
	assert.Equal(t, "application/json", header.Get("Content-Type"))
}

func TestEachAddressHasItsOwnRate(t *testing.T) {
	onBoth(t, func(t *testing.T, env environment) {
		env["RATE_LIMIT"], env["TRUSTED_PROXIES"] = "1", "10.0.0.0/8, 127.0.0.1"
		s := start(t, env)
		from := func(client string) (answer, http.Header) {
			return s.exchange(http.MethodGet, "/", "", http.Header{"X-Forwarded-For": {client}})
		}

		var got answer
		var header http.Header
		began, admitted := time.Now(), -1
		redistest.Eventually(t, "a request is refused", func() bool {
			admitted++
			got, header = from("192.0.2.1")
			return got != "204"
		})
		assert.GreaterOrEqual(t, admitted, 2)
		assert.LessOrEqual(t, admitted, 2+int(time.Since(began).Seconds()))
		assert.Equal(t, `429 "Too Many Requests"`, got)
		assert.Equal(t, "1", header.Get("Retry-After"))
		assert.Equal(t, "*", header.Get("Access-Control-Allow-Origin"))

		got, _ = from("192.0.2.2")
		assert.Equal(t, "204", got)
	})
}
