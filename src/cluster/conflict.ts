import { type ApiError, hasStatus } from "./api-error.js";

/** How often an object may change between our reading it and the server's judging our request. */
const MAX_CONFLICT_RETRIES = 10;

/**
 * Sends a request that is bound to one version of an object. When the server answers that the object has
 * changed or gone, `reread` gives the state for the next attempt, or throws to give up.
 */
export async function retryOnConflict<State, T>(
  first: State,
  request: (state: State) => Promise<T>,
  reread: (state: State, refusal: ApiError) => Promise<State>,
): Promise<T> {
  for (let state = first, retries = 0; ; retries++) {
    try {
      return await request(state);
    } catch (error) {
      if (retries === MAX_CONFLICT_RETRIES || !hasStatus(error, 404, 409)) throw error;
      state = await reread(state, error);
    }
  }
}
