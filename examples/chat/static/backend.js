// Calls to the application's own backend, app.py.

export async function ask(route, body) {
  const response = await fetch(route, { method: "POST", body: JSON.stringify(body) }).catch(() => {
    throw new Error("The server does not answer.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.description ?? answer.title);
  return answer;
}
