import { useEffect, useRef, useState } from "preact/hooks";
import { setToken, tokenWanted } from "../data/state";
import { Failure, Heading } from "../parts/basics";

export function TokenPrompt({ why }: { why: string }) {
  const [typed, setTyped] = useState("");
  const [remember, setRemember] = useState(false);
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => field.current?.focus(), []);
  const submit = (event: Event) => {
    event.preventDefault();
    setToken(typed.trim(), remember);
  };
  return (
    <form class="card prompt" onSubmit={submit}>
      <Heading
        title="This daemon needs a token"
        note={
          <>
            It is a line of its <code>--token-file</code>.
          </>
        }
      />
      {why === "unknown" && <Failure message="The daemon does not know that token." />}
      {why === "limited" && (
        <Failure message="That takes a token with more rights.">
          <button type="button" onClick={() => tokenWanted.set("")}>
            Back
          </button>
        </Failure>
      )}
      <label class="field">
        Token
        <input
          ref={field}
          type="password"
          required
          autocomplete="off"
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
      </label>
      <label class="row">
        <input type="checkbox" checked={remember} onChange={() => setRemember(!remember)} />
        Remember it in this browser
      </label>
      <button class="primary">Continue</button>
    </form>
  );
}
