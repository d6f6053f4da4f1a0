import { useEffect, useRef, useState } from "preact/hooks";
import { saved } from "./api";
import { paused, reachable, token, useCell } from "./state";

/** `key` names what `load` gives, so that it is asked again only for something else. */
export interface Request<T> {
  key: string;
  load: (signal: AbortSignal) => Promise<T>;
}

export interface Loaded<T> {
  /** After a failure, the last that came. */
  data?: T;
  error?: string;
  reload: () => void;
}

interface Options {
  /** 0 to ask once; a change to or from 0 asks again. */
  everyMs?: number;
  /** Show the old data until that of a new request has come. */
  keep?: boolean;
}

const RETRY_MS = 3000;

/** Loads, and again while the page is live and in sight. A slow answer is asked for less often. */
export function useLoad<T>(
  request: Request<T> | undefined,
  { everyMs = 3000, keep = false }: Options = {},
): Loaded<T> {
  const [state, setState] = useState<{ key?: string; data?: T; error?: string }>({});
  const [round, setRound] = useState(0);
  const period = useRef(everyMs);
  period.current = everyMs;
  const key = request?.key;

  useEffect(() => {
    if (!request) return;
    const stop = new AbortController();
    let timer = 0;
    const later = (delayMs: number) => {
      const turn = () => (document.hidden || paused.value ? later(300) : void ask());
      if (!saved && !stop.signal.aborted) timer = window.setTimeout(turn, delayMs);
    };
    const ask = async () => {
      const start = performance.now();
      try {
        const data = await request.load(stop.signal);
        if (!stop.signal.aborted) setState({ key, data });
        if (period.current) later(Math.max(period.current, 5 * (performance.now() - start)));
      } catch (failure) {
        if (stop.signal.aborted) return;
        const error = failure instanceof Error ? failure.message : String(failure);
        setState((old) => ({ key, error, data: old.key === key ? old.data : undefined }));
        if (period.current || !reachable.value) later(Math.max(period.current, RETRY_MS));
      }
    };
    void ask();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [key, round, everyMs > 0, useCell(token)]);

  const reload = () => setRound((old) => old + 1);
  return request && (state.key === key || keep) ? { ...state, reload } : { reload };
}

export function all<T>(requests: Request<T>[]): Request<T[]> {
  return {
    key: requests.map((request) => request.key).join(" "),
    load: (signal) => Promise.all(requests.map((request) => request.load(signal))),
  };
}
